"""The classes that the analysis and evaluation functions return document every field, and their examples run."""

import doctest
import inspect
import re

import pytest

from glovekit.analysis.alignment import Change, Comparison
from glovekit.analysis.inference import Inference
from glovekit.analysis.ratios import Ratio, Ratios
from glovekit.analysis.stability import NeighborOverlap, PairInterval, Stability
from glovekit.evaluation.scoring import Score


@pytest.mark.parametrize(
    "result_type", [Change, Comparison, Inference, NeighborOverlap, PairInterval, Ratio, Ratios, Score, Stability]
)
def test_docstring_describes_every_field_and_examples_run(result_type, tmp_path, monkeypatch):
    attributes = re.findall(r"^([\w, ]+) : ", inspect.getdoc(result_type), re.MULTILINE)
    public_fields = [name for name in inspect.signature(result_type).parameters if not name.startswith("_")]
    assert ", ".join(attributes).split(", ") == public_fields

    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner()
    for examples in doctest.DocTestFinder().find(result_type, globs={}):
        runner.run(examples)
    assert runner.tries > 0
    assert runner.failures == 0
