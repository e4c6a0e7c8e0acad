import sys
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import font_manager, ft2font
from matplotlib.image import imread
from matplotlib.text import Text

import glovekit as gk
from glovekit.errors import OutputExistsError, QueryError, SettingsError, UnknownWordError
from glovekit.plotting.labels import format_label
from support.corpora import TOPICS, generate_zipf_documents
from support.processes import run_process

# matplotlib warns about every character that it cannot draw.
pytestmark = pytest.mark.filterwarnings("error:Glyph")


def create_random_vectors(words, dim=8):
    return gk.WordVectors(list(words), np.random.default_rng(0).normal(size=(len(words), dim)))


def get_labels(figure):
    return {text.get_text(): text for text in figure.axes[0].texts if text.get_text()}


def get_marker_positions(figure):
    return np.asarray(figure.axes[0].collections[0].get_offsets())


def get_caption(figure):
    return figure.texts[0].get_text()


@pytest.fixture(scope="module")
def zipf_counts():
    return gk.count(generate_zipf_documents(20_000, 300), window=4)


@pytest.fixture(scope="module")
def planted_vectors():
    words = [word for topic in TOPICS.values() for word in topic]
    matrix = 8 * np.eye(3, 8).repeat(8, axis=0) + create_random_vectors(words).matrix
    return gk.WordVectors(words, matrix, settings={"tokenizer": "words"})


@pytest.mark.parametrize("method", ["pca", "tsne"])
def test_map_groups_words_by_topic(planted_vectors, method):
    figure = gk.plot(planted_vectors, method=method)
    assert list(get_labels(figure)) == planted_vectors.words
    positions = get_marker_positions(figure)
    nearest = np.linalg.norm(positions[:, None] - positions, axis=2).argsort(axis=1)[:, 1]
    assert (nearest // 8 == np.arange(24) // 8).all()


@pytest.mark.parametrize(("size", "method"), [(40, "pca"), (200, "tsne"), (800, "pca")])
def test_labels_never_overlap_or_leave_the_figure(size, method):
    figure = gk.plot(create_random_vectors([f"{'W' * (n % 7)}j{n}" for n in range(size)]), limit=size, method=method)
    boxes = [text.get_window_extent().extents.tolist() for text in get_labels(figure).values()]
    assert not any(a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3] for a, b in combinations(boxes, 2))
    assert all(figure.bbox.contains(*box[:2]) and figure.bbox.contains(*box[2:]) for box in boxes)
    assert len(get_marker_positions(figure)) == size
    if size <= 200:
        assert len(boxes) == size
    else:
        assert f"Only {len(boxes)} labels fit" in get_caption(figure)


def test_arrows_join_the_pairs_and_equal_offsets_stay_parallel():
    matrix = np.array([[1, 0, 1, 0], [1, 0, 0, 1], [0, 1, 1, 0], [0, 1, 0, 1]])
    vectors = gk.WordVectors(["man", "woman", "king", "queen"], matrix)
    figure = gk.plot(vectors, pairs=[("man", "woman"), ("king", "queen")])
    arrows = np.array([(text.xyann, text.xy) for text in figure.axes[0].texts if not text.get_text()])
    np.testing.assert_allclose(arrows.reshape(4, 2), get_marker_positions(figure))
    first, second = arrows[:, 1] - arrows[:, 0]
    np.testing.assert_allclose(first, second, atol=1e-3)
    assert np.linalg.norm(first) > 100


def test_neighbors_have_the_color_of_their_query_word(planted_vectors):
    labels = get_labels(gk.plot(planted_vectors, ["Frog", "iron"], neighbors=3))
    assert len(labels) == 8
    assert labels["frog"].get_color() != labels["iron"].get_color()
    for word in ("frog", "iron"):
        for neighbor in planted_vectors.most_similar(word, 3):
            assert labels[neighbor.word].get_color() == labels[word].get_color()


def test_markup_and_control_characters_are_drawn_as_literal_text(tmp_path):
    words = ["<script>", "$x$", r"$\frac$", "[bold]", "=1+1", "a-->b", "&amp;", "new york", 7]
    vectors = create_random_vectors([*words, "a\nb", "\x00", " ", "\ud800"])
    figure = gk.plot(vectors, title=r"$\oops$ <b>", output=tmp_path / "map.svg")
    assert set(get_labels(figure)) == {*map(str, words), r"a\nb", r"\x00", "' '", r"\ud800"}
    svg = ElementTree.parse(tmp_path / "map.svg")
    assert not any(element.tag.endswith("script") for element in svg.iter())
    # Parsed as a formula, $x$ would lose its dollar signs and be one character wide.
    widths = {text: artist.get_window_extent().width for text, artist in get_labels(figure).items()}
    assert widths["$x$"] > 2.5 * widths["7"]


@pytest.mark.parametrize("kind", ["map", "loss"])
def test_long_title_fits_in_the_figure(topic_vectors, kind):
    figure = gk.plot(topic_vectors, kind=kind, title="A long title " * 9)
    figure.draw_without_rendering()
    (title,) = figure.findobj(lambda artist: isinstance(artist, Text) and "long" in artist.get_text())
    assert 0.6 < title.get_window_extent().x1 / figure.bbox.x1 < 1


def test_long_label_is_truncated():
    assert format_label("x" * 5000) == "x" * 39 + "…"
    assert format_label("x" * 40) == "x" * 40


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("dim", [1, 2])
def test_map_labels_every_word_of_a_tiny_model(size, dim):
    assert len(get_labels(gk.plot(create_random_vectors(range(size), dim)))) == size


def test_zero_vectors_are_omitted_and_counted_in_the_caption():
    vectors = gk.WordVectors(["a", "zero", "b"], np.array([[1, 0], [0, 0], [0, 1]]))
    figure = gk.plot(vectors)
    assert list(get_labels(figure)) == ["a", "b"]
    assert "except 1 with a zero vector" in get_caption(figure)
    with pytest.raises(QueryError, match="'zero' has a zero vector"):
        gk.plot(vectors, ["a", "zero"])
    with pytest.raises(QueryError, match="nothing to draw"):
        gk.plot(gk.WordVectors(["a", "b"], np.zeros((2, 2))))


def has_chinese_glyphs(path):
    try:
        return "lastresort" not in path.lower() and ft2font.FT2Font(path).get_char_index(ord("汉")) > 0
    except (OSError, RuntimeError):
        return False


@pytest.mark.parametrize("known_to_matplotlib", [True, False])
def test_chinese_labels_are_drawn(known_to_matplotlib, monkeypatch, tmp_path):
    fonts = set(filter(has_chinese_glyphs, font_manager.findSystemFonts()))
    if not fonts:
        pytest.skip("no font with Chinese characters is installed")
    if not known_to_matplotlib:
        others = [entry for entry in font_manager.fontManager.ttflist if entry.fname not in fonts]
        monkeypatch.setattr(font_manager.fontManager, "ttflist", others)
    figure = gk.plot(create_random_vectors(["北京", "音乐", "frog"]), title="词向量", output=tmp_path / "map.png")
    assert list(get_labels(figure)) == ["北京", "音乐", "frog"]
    assert figure.get_suptitle() == "词向量"


def test_missing_font_gives_boxes_and_one_warning(monkeypatch, tmp_path):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    with pytest.warns(gk.GlovekitWarning, match="install Noto Sans CJK") as caught:
        figure = gk.plot(create_random_vectors(["北京", "frog"]), output=tmp_path / "map.png")
    assert len(caught) == 1
    assert list(get_labels(figure)) == ["□□", "frog"]


def test_loss_curve_shows_running_and_final_losses(topic_vectors):
    running, final = gk.plot(topic_vectors, kind="loss").axes[0].lines
    assert running.get_ydata().tolist() == topic_vectors.losses
    assert running.get_xdata()[0] == 1
    assert final.get_ydata()[0] == topic_vectors.loss


def test_weighting_plot_shows_function_and_histogram_of_all_entries(zipf_counts):
    histogram_axes, weight_axes = gk.plot(zipf_counts, x_max=20, alpha=0.5).axes
    assert histogram_axes.patches[0].get_data().values.sum() == zipf_counts.nnz
    x, f = weight_axes.lines[0].get_data()
    np.testing.assert_allclose(f, np.minimum(x / 20, 1) ** 0.5)


def test_default_x_max_matches_fit(topic_counts, topic_vectors):
    assert gk.plot(topic_counts).axes[1].lines[1].get_xdata()[0] == topic_vectors.settings["x_max"]


def test_ranks_plot_shows_sorted_entries_and_power_law(zipf_counts):
    figure = gk.plot(zipf_counts, kind="ranks")
    (ranks, values), (_, fitted) = (line.get_data() for line in figure.axes[0].lines)
    np.testing.assert_allclose(values, np.sort(zipf_counts.to_scipy().data)[::-1][ranks - 1], rtol=0.01)
    slope = np.polyfit(np.log(ranks), np.log(fitted), 1)[0]
    assert figure.legends[0].texts[1].get_text().endswith(f"a = {-slope:.2f}")


@pytest.mark.parametrize("kind", ["weighting", "ranks"])
def test_counts_with_two_entries_are_plotted(kind, tmp_path):
    gk.plot(gk.count(["a b"], min_count=1), kind=kind, output=tmp_path / "tiny.png")
    assert imread(tmp_path / "tiny.png").std() > 0


@pytest.mark.parametrize(("extension", "signature"), [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF")])
def test_output_is_reproducible_and_replaced_only_with_overwrite(topic_vectors, tmp_path, extension, signature):
    path = tmp_path / f"map.{extension}"
    method = "tsne" if extension == "png" else "pca"
    gk.plot(topic_vectors, method=method, output=path)
    first = path.read_bytes()
    assert first.startswith(signature)
    with pytest.raises(OutputExistsError):
        gk.plot(topic_vectors, "frog", output=path)
    assert path.read_bytes() == first
    path.write_bytes(b"")
    gk.plot(topic_vectors, method=method, output=path, overwrite=True)
    assert path.read_bytes() == first


def test_figure_renders_png_for_notebooks(topic_vectors):
    assert gk.plot(topic_vectors, "frog")._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "pie"}, "`kind` must be one of"),
        ({"kind": "ranks"}, "needs counts"),
        ({"kind": "loss", "words": "frog"}, "`words` does not apply to `kind='loss'`"),
        ({"x_max": 5}, "`x_max` does not apply to `kind='map'`"),
        ({"words": []}, "at least one word"),
        ({"pairs": ["ab", "cd"]}, "two words"),
        ({"pairs": [("frog", "toad", "newt")]}, "two words"),
        ({"neighbors": 3}, "`neighbors=3` requires `words`"),
        ({"words": "frog", "limit": 5}, "cannot be combined with"),
        ({"limit": 0}, "`limit` must be"),
        ({"limit": 10**6}, "50,000"),
        ({"words": ["frog"] * 50_001}, "at most 50,000 words, not 50,001"),
        ({"method": "umap"}, "`method` must be one of"),
        ({"seed": -1}, "`seed` must be"),
        ({"output": "map.jpg"}, "must end in"),
    ],
)
def test_invalid_option_raises_and_writes_no_file(topic_vectors, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SettingsError, match=message):
        gk.plot(topic_vectors, **{"output": "map.png", **options})
    assert not any(tmp_path.iterdir())


def test_unknown_word_raises_with_suggestion_and_writes_no_file(topic_vectors, tmp_path):
    with pytest.raises(UnknownWordError, match="Did you mean 'frog'"):
        gk.plot(topic_vectors, ["frogg"], output=tmp_path / "map.png")
    assert not any(tmp_path.iterdir())


def test_unsuitable_source_raises(topic_counts):
    with pytest.raises(SettingsError, match="needs word vectors"):
        gk.plot(topic_counts, kind="map")
    with pytest.raises(QueryError, match="no loss history"):
        gk.plot(create_random_vectors("ab"), kind="loss")
    with pytest.raises(QueryError, match="'b' is not finite"):
        gk.plot(gk.WordVectors(["a", "b"], np.array([[1.0], [np.nan]])))


def test_map_uses_only_the_required_rows_of_a_vector_file(tmp_path):
    path = tmp_path / "vectors.txt"
    path.write_text("é 1 0\nb 0 1\nc 1 1\nd 2 1\n", encoding="latin-1")
    figure = gk.plot(path, limit=2, encoding="latin-1")
    assert list(get_labels(figure)) == ["é", "b"]
    assert get_caption(figure).startswith("The first 2 words")
    assert list(get_labels(gk.plot(path, ["d", "é"], encoding="latin-1"))) == ["d", "é"]


def test_command_and_function_write_identical_figures(cli, tmp_path, topic_counts, topic_vectors):
    topic_vectors.save("model")
    topic_counts.save("counts")
    create_random_vectors([10, 20, 30]).save("numbers")
    pairs = [("frog", "toad"), ("iron", "gold")]
    for index, (arguments, options) in enumerate(
        [
            ("model piano --pairs frog toad iron gold", {"words": "piano", "pairs": pairs}),
            ("model --kind loss", {"kind": "loss"}),
            ("counts --x-max 50", {"x_max": 50}),
            ("numbers 30 10", {"words": [30, 10]}),
        ]
    ):
        assert cli("plot", *arguments.split(), "-o", f"{index}.svg")[:2] == (0, f"Wrote {index}.svg\n")
        gk.plot(arguments.split()[0], output="python.svg", overwrite=True, **options)
        assert (tmp_path / f"{index}.svg").read_bytes() == (tmp_path / "python.svg").read_bytes()
    result = cli("plot", "model", "--pairs", "frog", "toad", "iron", "-o", "odd.png")
    assert result.status == 1
    assert "--pairs requires an even number of words, and 'iron' is unpaired" in result.err


def test_without_matplotlib_plot_gives_install_command_and_explore_works(topic_vectors, tmp_path):
    topic_vectors.save(tmp_path / "model")
    program = "import sys; sys.modules['matplotlib'] = None; from glovekit.cli.app import main; main()"
    plotted = run_process(sys.executable, "-c", program, "plot", "model", "-o", "map.png", cwd=tmp_path, text=True)
    assert plotted.returncode == 1
    assert plotted.stderr.startswith("Error: ")
    assert 'pip install ".[plot]"' in plotted.stderr
    assert run_process(sys.executable, "-c", program, "explore", "model", "-o", "a.html", cwd=tmp_path).returncode == 0
    assert (tmp_path / "a.html").exists()
