"""The names in CPython's stable ABI, as of the oldest version that a wheel's tag admits."""

import abi3info
from abi3info.models import PyVersion

_ALL = {**abi3info.FUNCTIONS, **abi3info.DATAS}

#: Without those that exist only on some systems or in some builds.
STABLE_ABI = {symbol.name for symbol, item in _ALL.items() if item.added <= PyVersion(3, 11) and not item.ifdef}
