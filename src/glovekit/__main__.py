"""The entry point of `glovekit` and of `python -m glovekit`."""

import gc


def main() -> None:
    # Imports create many long-lived objects. Scanning them in each collection takes up to 0.25 s.
    gc.set_threshold(200_000)
    from glovekit.cli import app

    app.main()


if __name__ == "__main__":
    main()
