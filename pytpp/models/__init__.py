"""Ready-made models, their common interface, and their file format."""

from pytpp.models.base import Model
from pytpp.models.neural import Neural
from pytpp.models.registry import create_model, list_models, load

__all__ = ["Model", "Neural", "create_model", "list_models", "load"]
