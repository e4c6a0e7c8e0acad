"""The explorer page, in a real browser."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import glovekit as gk
from glovekit.errors import OutputExistsError, SettingsError
from support.processes import GLOVEKIT, run_process

OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("neither chromium nor google-chrome is on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*OFFLINE_FLAGS, "--disable-gpu", "--no-first-run"])


@pytest.fixture
def open_page(browser):
    """Open a page with networking disabled. It must log no error and request no other resource."""
    pages, errors = [], []

    def open_file(path, fragment="", **options):
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.set_default_timeout(10_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.on("request", lambda request: request.url.startswith(path.as_uri()) or errors.append(request.url))
        page.goto(path.as_uri() + fragment)
        return page

    yield open_file
    for page in pages:
        page.close()
    assert errors == []


@pytest.fixture(scope="module")
def topic_page(topic_vectors, tmp_path_factory):
    return gk.explore(topic_vectors, output=tmp_path_factory.mktemp("pages") / "topics.html")


@pytest.fixture(scope="module")
def random_vectors():
    return gk.WordVectors([f"w{n}" for n in range(900)], np.random.default_rng(0).normal(size=(900, 30)))


def submit_query(page, *words):
    page.click("#neighbors-tab" if len(words) == 1 else "#analogy-tab")
    for field, word in zip(["#word"] if len(words) == 1 else ["#a", "#b", "#c"], words, strict=True):
        page.fill(field, word)
    page.keyboard.press("Enter")


def get_results(page):
    script = "items => items.map(item => [item.querySelector('bdi').textContent, +item.querySelector('data').value])"
    return dict(page.locator("#results li").evaluate_all(script))


def assert_results_equal(page, neighbors):
    results = get_results(page)
    assert list(results) == [str(neighbor.word) for neighbor in neighbors]
    np.testing.assert_allclose(list(results.values()), [neighbor.score for neighbor in neighbors], atol=1e-5)


def get_marker_position(page, word):
    """Return the window coordinates of the marker of `word`."""
    corner = page.locator("#map").bounding_box()
    return np.add(
        page.evaluate("word => map.getScreenPosition(vectors.findRow(word))", word), (corner["x"], corner["y"])
    )


def get_drawn_labels(page):
    page.evaluate("new Promise(requestAnimationFrame)")
    return page.evaluate("map.labelBoxes.map(box => vectors.labels[box.row])")


def test_results_match_python_on_the_included_words(open_page, random_vectors, tmp_path):
    page = open_page(gk.explore(random_vectors, output=tmp_path / "page.html", limit=600))
    included = gk.WordVectors(random_vectors.words[:600], random_vectors.matrix[:600])
    expect(page.locator("#summary")).to_contain_text("the first 600 words, in 30 dimensions")
    for word in ("w0", "w599"):
        submit_query(page, word)
        assert_results_equal(page, included.most_similar(word, 15))
    for words in (("w1", "w2", "w3"), ("w5", "w5", "w9")):
        submit_query(page, *words)
        assert_results_equal(page, included.analogy(*words, 15))
    submit_query(page, "w600")
    expect(page.locator("#message")).to_contain_text("w600 is not in the vocabulary of this page")
    assert get_results(page) == {}


def test_search_has_completion_typo_correction_and_history(open_page, topic_page, topic_vectors):
    page = open_page(topic_page, "#word=Iron")
    assert_results_equal(page, topic_vectors.most_similar("iron", 15))
    page.fill("#word", "pi")
    expect(page.get_by_role("option")).to_have_text(["piano"])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    assert_results_equal(page, topic_vectors.most_similar("piano", 15))
    submit_query(page, "frogg")
    page.locator("#message").get_by_role("button", name="frog").click()
    first = next(iter(get_results(page)))
    assert first == topic_vectors.most_similar("frog")[0].word
    page.locator("#results button").first.click()
    expect(page.locator("#word")).to_have_value(first)
    for earlier in ("frog", "piano", "iron"):
        page.go_back()
        expect(page.locator("#message")).to_contain_text(f"Nearest to {earlier}")


def test_map_pans_zooms_and_selects_words(open_page, random_vectors, tmp_path):
    page = open_page(gk.explore(random_vectors, output=tmp_path / "page.html"))
    initial_labels, start, other = (
        get_drawn_labels(page),
        get_marker_position(page, "w0"),
        get_marker_position(page, "w1"),
    )
    assert 20 < len(initial_labels) < 900
    page.mouse.move(*start)
    page.mouse.wheel(0, -400)
    page.wait_for_function("() => map.view.zoom > 1")
    np.testing.assert_allclose(get_marker_position(page, "w0"), start, atol=3)
    assert np.linalg.norm(get_marker_position(page, "w1") - start) > 2 * np.linalg.norm(other - start)
    assert set(get_drawn_labels(page)) - set(initial_labels)

    page.click("#zoom-reset")
    page.mouse.move(800, 400)
    page.mouse.down()
    page.mouse.move(840, 370, steps=2)
    page.mouse.up()
    np.testing.assert_allclose(get_marker_position(page, "w0") - start, (40, -30), atol=1)
    assert get_results(page) == {}

    page.click("#zoom-reset")
    get_drawn_labels(page)
    page.mouse.click(*(start + np.array([14, 0])))
    assert_results_equal(page, random_vectors.most_similar("w0", 15))


def test_page_fits_a_mobile_viewport_and_zooms_on_pinch(open_page, topic_page):
    page = open_page(topic_page, viewport={"width": 360, "height": 700}, is_mobile=True, has_touch=True)
    submit_query(page, "frog", "toad", "iron")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("#results li").first).to_be_in_viewport()
    before = np.linalg.norm(get_marker_position(page, "frog") - get_marker_position(page, "iron"))
    touch = page.context.new_cdp_session(page)
    for kind, gap in (("touchStart", 30), ("touchMove", 60), ("touchMove", 90), ("touchEnd", 90)):
        touch_points = [{"x": 150 + side * gap, "y": 400, "id": side + 1} for side in (-1, 1)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touch_points})
    assert np.linalg.norm(get_marker_position(page, "frog") - get_marker_position(page, "iron")) == pytest.approx(
        3 * before, rel=0.05
    )


def test_markup_and_control_characters_are_shown_as_literal_text(open_page, tmp_path):
    words = [
        "<script>",
        "</script><i>",
        "<!--",
        "$x$",
        "$data",
        "[bold]",
        "=1+1",
        "__proto__",
        "a&b#c",
        "北京",
        2**60 + 1,
    ]
    keys = ["start", *words, "a\nb", "\ud800"]
    vectors = gk.WordVectors(keys, np.random.default_rng(0).normal(size=(len(keys), 4)))
    page = open_page(gk.explore(vectors, output=tmp_path / "page.html", title="</title><i>$title"))
    assert page.title() == page.text_content("h1") == "</title><i>$title"
    submit_query(page, "start")
    assert set(get_results(page)) == {*map(str, words), r"a\nb", r"\ud800"}
    page.locator("#results").get_by_text(r"a\nb").click()
    expect(page.locator("#message")).to_contain_text(r"Nearest to a\nb")
    for word in ("</script><i>", str(2**60 + 1), "a&b#c"):
        submit_query(page, word)
        expect(page.locator("#message")).to_contain_text(f"Nearest to {word},")
    page.reload()
    expect(page.locator("#word")).to_have_value("a&b#c")
    submit_query(page, "<i>unknown</i>")
    expect(page.locator("#message")).to_contain_text("<i>unknown</i> is not in the vocabulary")
    assert page.locator("i").count() == 0


def test_page_with_two_words_omits_a_zero_vector(open_page, tmp_path):
    vectors = gk.WordVectors(["a", "zero", "b"], np.array([[1], [0], [-2]]))
    page = open_page(gk.explore(vectors, output=tmp_path / "page.html"))
    expect(page.locator("#summary")).to_contain_text("all 3 words, except 1 with a zero vector")
    assert get_drawn_labels(page) == ["a", "b"]
    submit_query(page, "a")
    assert get_results(page) == {"b": -1}
    submit_query(page, "a", "b", "a")
    expect(page.locator("#message")).to_contain_text("no other words")


def test_command_includes_only_listed_words_of_a_vector_file(open_page, cli, tmp_path):
    (tmp_path / "vectors.txt").write_text("北京 1 0\n上海 1 1\n音乐 0 1\nprivate 2 1\n", encoding="gb18030")
    (tmp_path / "list.txt").write_text("音乐\n北京\n上海\n", encoding="utf-8")
    result = cli("explore", tmp_path / "vectors.txt", "--encoding", "gb18030", "--words", "list.txt", "-o", "a.html")
    assert (tmp_path / "a.html").as_uri() in result.out
    text = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "private" not in text
    assert tmp_path.name not in text
    page = open_page(tmp_path / "a.html", "#word=北京")
    expect(page.locator("#summary")).to_contain_text("3 selected words")
    assert list(get_results(page)) == ["上海", "音乐"]


def test_page_depends_on_seed_but_not_on_thread_count(random_vectors, tmp_path):
    random_vectors.save(tmp_path / "model")
    first = gk.explore(tmp_path / "model", output=tmp_path / "a.html").read_bytes()
    run_process(*GLOVEKIT, "explore", "model", "-o", "b.html", cwd=tmp_path, env={"OPENBLAS_NUM_THREADS": "1"})
    assert (tmp_path / "b.html").read_bytes() == first
    assert gk.explore(tmp_path / "model", output=tmp_path / "c.html", seed=1).read_bytes() != first


def test_invalid_arguments_raise_and_write_no_file(topic_vectors, topic_counts, topic_page, tmp_path):
    with pytest.raises(OutputExistsError, match="`overwrite=True`"):
        gk.explore(topic_vectors, output=topic_page)
    with pytest.raises(SettingsError, match=r"must end in \.html"):
        gk.explore(topic_vectors, output=tmp_path / "page")
    with pytest.raises(SettingsError, match="50,000"):
        gk.explore(topic_vectors, output=tmp_path / "page.html", limit=50_001)
    with pytest.raises(SettingsError, match="needs word vectors"):
        gk.explore(topic_counts, output=tmp_path / "page.html")
    wide = gk.WordVectors(list(range(3000)), np.broadcast_to(np.float32(1), (3000, 10_000)))
    with pytest.raises(SettingsError, match="at most 2,000 words"):
        gk.explore(wide, output=tmp_path / "page.html")
    assert not any(tmp_path.iterdir())
