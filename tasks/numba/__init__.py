"""The Numba engine: record what a library compiles, compile it for each target, and keep the result.

`shipped` is copied into every pack. The other modules run only during a build. Of those, `model`, `inputs` and
`stages` do not import Numba until they are asked to work, so the client may import them.
"""
