from numba import njit, types
from numba.experimental import structref
from numba.extending import overload_method


@structref.register
class CounterType(types.StructRef):
    def preprocess_fields(self, fields):
        return tuple((name, types.unliteral(kind)) for name, kind in fields)


class Counter(structref.StructRefProxy):
    pass


structref.define_proxy(Counter, CounterType, ["count"])


@overload_method(CounterType, "advance")
def _advance(self):
    def advance(self):
        self.count += 1
        return self.count

    return advance


@njit
def tick(counter):
    return counter.advance()
