"""The fused operations as plain PyTorch formulas, differentiated by autograd.

They specify what the kernels compute, and run where no kernel does. Inputs are already checked.
"""
