"""SigLIP and SigLIP 2 on ONNX Runtime, in int8."""
