from pytpp import functional
from pytpp.functional.backend import backend
