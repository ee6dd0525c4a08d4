import pickle

import pytest

from segcrf import InputError, SegcrfWarning
from segcrf.base.errors import about, keyword, message_of, require_extra
from segcrf.cli.terminal import as_options


@pytest.mark.parametrize("kind", [InputError, SegcrfWarning])
def test_keywords_become_options_and_other_text_stays(kind):
    named = keyword("kind", "labels"), keyword("class_axis", None), keyword("dense", True)
    fault = kind(f"kind=a.png: {', '.join(named)}, {keyword('max_iter')}")
    fault = pickle.loads(pickle.dumps(fault))
    assert str(fault) == 'kind=a.png: kind="labels", class_axis=None, dense=True, max_iter'
    message = pickle.loads(pickle.dumps(message_of(fault)))
    assert (
        as_options(message) == "kind=a.png: --kind labels, --class-axis none, --dense, --max-iter"
    )


def test_a_subject_keeps_the_keywords():
    error = about("a.png", InputError(f"pass {keyword('ignore', 0)}"))
    assert as_options(message_of(error)) == "a.png: pass --ignore 0"


@pytest.mark.parametrize("caught", [InputError, ModuleNotFoundError])
def test_a_missing_extra(caught):
    require_extra("dask", "this", "os")
    with pytest.raises(caught, match=r'^this needs the dask extra: run pip install "segcrf\[dask'):
        require_extra("dask", "this", "os", "no_such_module")
