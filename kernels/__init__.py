"""The Triton kernels, installed as ``pytpp.kernels`` and imported on first use.

Arguments are already checked and contiguous. Every shape comes from a tensor's size, never from
its contents, so nothing waits for the device.
"""
