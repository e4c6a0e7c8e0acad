"""Every public function, class and method has an explicit signature and a NumPy-style docstring whose examples run."""

import doctest
import inspect
import re
from dataclasses import fields
from pathlib import Path

import pytest

import glovekit as gk
from glovekit.config import SETTINGS_TYPES
from glovekit.sklearn import GloveVectorizer

USER_DOCS = "".join(page.read_text("utf-8") for page in (Path(__file__).parents[2] / "docs").glob("*.md"))
EXPORTS = {name: getattr(gk, name) for name in gk.__all__} | {"GloveVectorizer": GloveVectorizer}
METHODS = {
    f"{class_name}.{name}": getattr(cls, name)
    for class_name, cls in EXPORTS.items()
    if inspect.isclass(cls)
    for name in vars(cls)
    if not name.startswith("_") and inspect.isroutine(getattr(cls, name))
}
PUBLIC = EXPORTS | METHODS


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_describes_parameters_and_result(name):
    member, docstring = PUBLIC[name], inspect.getdoc(PUBLIC[name])
    if name in EXPORTS or f".{member.__name__}(" in USER_DOCS:
        assert "\nExamples\n--------\n>>> " in docstring
    if inspect.isclass(member) and issubclass(member, BaseException):
        return
    signature = inspect.signature(member)
    described = {each for names in re.findall(r"^\**([\w, ]+) : ", docstring, re.M) for each in names.split(", ")}
    assert set(signature.parameters) - {"self"} <= described
    assert inspect.Parameter.VAR_KEYWORD not in [parameter.kind for parameter in signature.parameters.values()]
    if not inspect.isclass(member) and signature.return_annotation is not None:
        assert re.search(r"^(Returns|Yields)\n-+$", docstring, re.M)


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {}, name, None, None)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed


@pytest.mark.parametrize("function", [gk.train, gk.count, gk.fit, gk.merge, gk.vocab, gk.stability, GloveVectorizer])
def test_signature_has_every_option_of_its_stages_with_the_same_default(function):
    defaults = {name: parameter.default for name, parameter in inspect.signature(function).parameters.items()}
    stages = [{field.name: field.default for field in fields(settings_type)} for settings_type in SETTINGS_TYPES]
    used_stages = [stage for stage in stages if stage.keys() & defaults.keys()]
    assert used_stages
    for stage in used_stages:
        assert stage.items() <= defaults.items()
