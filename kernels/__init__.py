"""The place for Triton kernels; installed as ``pytpp.kernels``."""
