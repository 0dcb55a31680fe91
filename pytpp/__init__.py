from pytpp import functional
from pytpp.functional.backend import backend
from pytpp import nn, distributions
from pytpp.data import Events, read_events
