"""`trtguard compile`: new engines from a verified bundle's graphs.

It loads no detector and no onnxruntime, and onnx only for a bundle that lacks its layers' work.
"""
