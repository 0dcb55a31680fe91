"""Modules over the fused operations: an embedding, recurrent encoders, and heads."""

from pytpp.nn.embedding import EventEmbedding
from pytpp.nn.heads import MixtureHead, TypewiseHead
from pytpp.nn.marked import ConditionalHead, IndependentHead
from pytpp.nn.recurrent import GRU, LSTM, RNN

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "ConditionalHead",
    "EventEmbedding",
    "IndependentHead",
    "MixtureHead",
    "TypewiseHead",
]
