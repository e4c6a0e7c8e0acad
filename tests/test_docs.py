"""The examples in the README and on the pages run, in order, and links between pages resolve."""

import doctest
import gzip
import re
import shlex
import shutil
import zipfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import glovekit as gk
from glovekit.datasets import downloads, transfer
from support.corpora import generate_topic_documents

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
# Their examples need a cluster, a GPU or large corpora.
SKIPPED_PAGES = ("cluster", "gpu", "benchmarks")
SENTENCES = [
    "the man and woman, king and queen",
    "paris france, rome italy, a small green guitar by the river with wine",
    "ice is solid and steam is gas",
]
CHINESE = ["北京是中国的首都，上海是中国的城市。", "东京是日本的首都。", "我喜欢足球和音乐，也喜欢北京的秋天。"]
QUESTIONS, PAIRS = ": family\nman king woman queen\n: gram1\nfrog toad iron gold\n", "frog toad 9\nfrog iron 1\n"


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """A small version of each input file that the pages refer to."""
    directory = tmp_path_factory.mktemp("inputs")
    lines = [*generate_topic_documents(150), *SENTENCES * 9]
    text = "\n".join(lines)
    counts = gk.count(lines, output=directory / "counts")
    model = gk.fit(counts, dim=8, output=directory / "model")
    gk.fit(counts, dim=8, seed=1, output=directory / "other")
    gk.export(counts, directory / "cooccurrence.bin")
    vectors = model.export(directory / "vectors.txt")[0].read_text()
    plain = "corpus.txt part1.txt general.txt poems.txt articles/1.txt books/1.txt shards/1.gz"
    files = {
        **dict.fromkeys(plain.split(), text),
        **dict.fromkeys(["glove.6B.50d.txt", "glove.6B.100d.txt"], vectors),
        **dict.fromkeys(["mine.csv", "pairs.txt"], PAIRS),
        **dict.fromkeys(["part2.txt", "shards/2.gz"], "\n".join(lines[9:])),
        "questions.txt": QUESTIONS,
        "field.txt": text.replace("frog", "gecko"),
        "语料.txt": "\n".join(CHINESE * 9),
        "术语.txt": "首都",
        "wordsim-297.txt": "北京 上海 4\n北京 足球 1\n",
        "cc.zh.300.vec.gz": "2 2\n北京 1 0\n上海 1 1\n",
        "walks.txt": "1 2 3\n3 2 1\n",
        "groceries.csv": "milk,bread\nbread,jam\n",
        "orders.jsonl": '{"items": [1, 2]}\n{"items": [2, 3]}\n',
        "reviews.jsonl.gz": '{"text": "a fine frog"}\n',
    }
    for name, content in files.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_bytes(gzip.compress(content.encode()) if name.endswith(".gz") else content.encode())
    zips = {
        "glove.6B.zip": vectors,
        "glove.840B.300d.zip": vectors,
        "text8.zip": "\n".join(generate_topic_documents(150)),
    }
    for name, content in zips.items():
        with zipfile.ZipFile(directory / name, "w") as archive:
            archive.writestr("glove.6B.50d.txt" if name == "glove.6B.zip" else "only.txt", content)
    pd.DataFrame({"text": lines}).to_parquet(directory / "reviews.parquet")
    return directory


def create_reader_variables():
    return {
        "frame": pd.DataFrame({"text": SENTENCES}),
        "walks": np.array([[1, 2, 3], [3, 2, 1]]),
        "baskets": [["milk", "bread"], ["bread", "jam"]],
        "orders": pd.DataFrame({"order": [1, 1, 2, 2], "product": ["milk", "bread", "bread", "jam"]}),
    }


def mock_download(name, **_):
    named = {"google": "questions.txt", "text8": "text8.zip", "glove.6B.50d": "glove.6B.50d.txt"}
    return Path(named.get(name, "pairs.txt"))


def extract_examples(page):
    """The fenced blocks that hold Python or glovekit commands."""
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    return [(kind, code) for kind, code in blocks if kind in ("python", "pycon") or re.search("^glovekit ", code, re.M)]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if extract_examples(page) and page.stem not in SKIPPED_PAGES],
    ids=lambda page: page.name,
)
def test_examples_run(cli, inputs, monkeypatch, page):
    def run_command(line):
        line = re.sub(r"\$\(glovekit (.*?)\)", lambda inner: run_command(inner[1]).strip(), line)
        result = cli(*shlex.split(line, comments=True))
        assert (result.status, "Warning" in result.err) == (0, False), f"{line}\n{result.err}"
        return result.out

    monkeypatch.setattr(gk, "download", mock_download)
    monkeypatch.setattr(downloads, "download", mock_download)
    monkeypatch.setattr(transfer, "fetch_entry", lambda *_: pytest.fail("an example tried to use the network"))
    output_names = re.findall(r'(?:-o |save\("|output=")([\w.-]+)', "".join(code for _, code in extract_examples(page)))
    shutil.copytree(inputs, Path.cwd(), ignore=shutil.ignore_patterns(*output_names), dirs_exist_ok=True)
    variables = create_reader_variables()
    for kind, code in extract_examples(page):
        if kind == "pycon":
            session = doctest.DocTestParser().get_doctest(code, variables, page.name, str(page), 0)
            assert not doctest.DocTestRunner().run(session, clear_globs=False).failed
            variables = session.globs
        elif kind != "python":
            for line in re.findall(r"^glovekit (.*)", code, re.M):
                run_command(line)
        # The tests do not need these packages.
        elif all(map(find_spec, re.findall(r"^(?:import|from) (torch|jieba|gensim)\b", code, re.M))):
            exec(code, variables)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
