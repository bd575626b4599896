"""Choosing which nodes of the FP16 graph stay in FP32."""
