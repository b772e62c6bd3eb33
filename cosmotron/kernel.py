"""`Kernel`: the Python front end, with the picture that needs the whole compiler."""

from cosmotron.api import load
from cosmotron.errors import CosmotronError
from cosmotron.lang.python.spec import PythonSpec
from cosmotron.lang.spec.yaml_writer import spec_text
from cosmotron.view.notebook import array_picture, notebook_cell


class Kernel(PythonSpec):
    """A spec written in Python, with a name and sizes. Every function that takes a spec takes one.

    >>> k = Kernel("double", N=8)
    >>> X, Y = k.input("X", "N"), k.output("Y", "N")
    >>> (i,) = k.indices(i="N")
    >>> Y[i] = 2 * X[i]

    The language's functions and constants are its attributes, as in `k.exp(x)` and `k.last`.
    """

    __slots__ = ()

    def _repr_html_(self) -> str:
        """An unfinished kernel shows what it has so far, and the error in place of its array."""
        text = spec_text(self._draft.document().plain())
        try:
            return notebook_cell(text, svg=array_picture(load(self)))
        except CosmotronError as error:
            return notebook_cell(text, error=str(error))
