"""What ONNX Runtime's WebGPU provider has no kernel for."""

from vsbin.backends.export.symbol import Rules

# A tie goes up, where torch takes the even number.
FORMS: Rules = {"round": lambda value: (value + 0.5).floor()}
