"""Font fallback for characters that matplotlib's default font lacks, such as Chinese."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress

from matplotlib import font_manager

from glovekit.errors import GlovekitWarning

_DEFAULT_FAMILY = "DejaVu Sans"
_REGULAR_WEIGHT = 400
# These are tried before other fonts, because they have simplified Chinese glyphs and match the default font's style.
_PREFERRED_FAMILIES = ("Noto Sans CJK SC", "Source Han Sans SC", "PingFang SC", "Microsoft YaHei", "Noto Sans CJK JP")


def select_fonts(texts: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return `texts` and the font families that cover them. Characters with no font become boxes, with one warning."""
    missing, families = set("".join(texts)), []
    for family, weight in _iter_families():
        font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family], weight=weight)))
        covered = {character for character in missing if font.get_char_index(ord(character))}
        if covered or family == _DEFAULT_FAMILY:
            families.append(family)
            missing -= covered
        if not missing:
            return list(texts), families
    warnings.warn(
        f"No installed font has {' '.join(sorted(missing)[:5])}{' and others' if len(missing) > 5 else ''}, so boxes "
        "are drawn instead. For Chinese, Japanese or Korean, install Noto Sans CJK (apt install fonts-noto-cjk); "
        "for another script, install its Noto font.",
        GlovekitWarning,
        stacklevel=2,
    )
    replacements = dict.fromkeys(map(ord, missing), "□")
    return [text.translate(replacements) for text in texts], families


def _iter_families() -> Iterator[tuple[str, int]]:
    """Yield font families in order of preference, each with a weight that it has: matplotlib warns about any other."""
    yield _DEFAULT_FAMILY, _REGULAR_WEIGHT
    manager = font_manager.fontManager
    # matplotlib caches its font list, which omits fonts that were installed later.
    installed_paths = set(font_manager.findSystemFonts())
    for path in sorted(installed_paths - {entry.fname for entry in manager.ttflist}):
        # Some formats, such as color emoji, are unsupported.
        with suppress(OSError, RuntimeError, ValueError):
            manager.addfont(path)
    weights: dict[str, list[int]] = {}
    for entry in manager.ttflist:
        # A "last resort" font maps every character to a placeholder glyph.
        is_last_resort = "lastresort" in entry.name.lower().replace(" ", "")
        if entry.style == "normal" and entry.fname in installed_paths and not is_last_resort:
            weights.setdefault(entry.name, []).append(
                int(font_manager.weight_dict.get(str(entry.weight), entry.weight))
            )
    fallbacks = sorted(
        weights, key=lambda name: (_REGULAR_WEIGHT not in weights[name], "Mono" in name or "Serif" in name, name)
    )
    for name in (*filter(weights.__contains__, _PREFERRED_FAMILIES), *fallbacks):
        yield name, min(weights[name], key=lambda weight: abs(weight - _REGULAR_WEIGHT))
