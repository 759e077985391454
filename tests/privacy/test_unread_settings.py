"""A settings file that cannot be read may be the one that forbids capture."""

from pathlib import Path

import handspan


def test_no_text_is_captured_until_it_is_mended(traced, written, caplog):
    (settings := Path("handspan.toml")).write_text('[handspan]\ncapture = "structure"')
    handspan.init(store=".handspan")
    assert "Until it is mended, no text is captured." in caplog.text
    caplog.clear()
    handspan.agent(name="keeper")(lambda question: "The quokka sleeps.")("When?")
    settings.unlink()
    assert b"quokka" not in written()
    assert [row["agent"] for row in traced()] == ["keeper"]
