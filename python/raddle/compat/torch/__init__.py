"""Tensors with PyTorch 1.0's indexing rules, on the default device."""

import types as _modules

from raddle._raddle import _default_device
from raddle._raddle import synchronize as _synchronize
from raddle.compat._wrappers import unsupported_getattr as _unsupported_getattr
from raddle.compat.torch import _creation, _operations, _types
from raddle.compat.torch._tensor import Tensor
from raddle.compat.torch._types import Size, device, dtype, get_default_dtype, set_default_dtype

__all__ = [
    "Size",
    "Tensor",
    "cuda",
    "device",
    "dtype",
    "get_default_dtype",
    "numel",
    "set_default_dtype",
]
__getattr__ = _unsupported_getattr("torch layer", _types.COVERAGE)

numel = Tensor.numel
cuda = _modules.ModuleType("cuda")
vars(cuda).update(
    is_available=lambda: str(_default_device()).startswith("cuda"),
    synchronize=_synchronize,
    __getattr__=__getattr__,
)

_names = _operations.OPERATIONS | {name: getattr(_creation, name) for name in _creation.FUNCTIONS}
for _word, _dtype in _types.BY_C_NAME.items():
    _class = f"{_word.title()}Tensor"
    globals()[_class] = _creation.TensorType(_class, (), {"dtype": _dtype})
    globals().update(dict.fromkeys({_dtype.numpy.name, _word} - {"byte", "char"}, _dtype))
globals().update({name: function for name, function in _names.items() if not name.endswith("_")})
