"""The Pine editor, which must never cost the user a script."""

import json

import pytest

from stand_in import SCRIPT

MINE = SCRIPT.read_text()
NEW = '//@version=6\nindicator("Fresh")\nplot(low)\n'


@pytest.mark.parametrize("widget", ["scripteditor", "pine-editor", None], ids=["since 3.3", "before", "by its button"])
def test_the_live_editor_is_opened_and_read(app, tools, widget):
    markers = [{"severity": level, "startLineNumber": 3, "startColumn": 7, "message": "Oops"} for level in [1, 8]]
    app.open(markers=markers, editorWidget=widget)
    assert tools.call("pine_get_source")["source"] == MINE
    assert tools.call("pine_get_errors")["problems"] == [{"is_error": True, "line": 3, "column": 7, "message": "Oops"}]
    assert app.page_actions() == []


def test_a_dead_editor_is_never_read(app, impatient):
    app.open(hook="openEditor(); editors.pop()")
    assert "0 Pine editors are visible" in impatient.error("pine_get_source", "desktop_timeout")


def test_a_script_is_written_mended_added_saved_and_updated(app, tools):
    app.open()
    created = tools.call("pine_new", type="indicator")
    assert (created["created"], created["bound_to"]) == (True, None)
    broken = tools.call("pine_smart_compile", source=NEW.replace("low", "oops"))
    assert (broken["has_errors"], broken["problems"][0]["line"], broken["entity_id"]) == (True, 3, None)
    assert tools.call("pine_set_source", source=NEW)["line_count"] == 3
    added = tools.call("pine_compile")
    assert (added["button_clicked"], added["entity_id"], added["has_errors"]) == ("Add to chart", "st3", False)

    saved = tools.call("pine_save")
    assert (saved["action"], saved["name"], saved["bound_to"]) == ("created", "Fresh", "Fresh")
    assert tools.call("pine_save")["action"] == "unchanged"
    tools.call("pine_set_source", source=NEW.replace("low", "high"))
    assert tools.call("pine_save", overwrite="Fresh")["version"] == "2.0"
    updated = tools.call("pine_smart_compile")
    assert (updated["button_clicked"], updated["entity_id"]) == ("Update on chart", "st3") and "values" in updated
    assert [script["name"] for script in tools.call("pine_list_scripts")["scripts"]] == ["My cross", "Bands", "Fresh"]
    assert app.page_actions() == [["save", "Fresh"], ["save", "Fresh"]]


def test_opening_a_script_binds_the_editor_to_it(app, tools):
    app.open()
    tools.call("pine_set_source", source=NEW)
    tools.error("pine_open", "desktop_unsaved_changes", name="my bands")
    opened = tools.call("pine_open", name="my bands", discard_changes=True)
    assert (opened["name"], opened["script_id"], opened["lines"], opened["bound_to"]) == (
        "Bands",
        "USER;b2",
        3,
        "Bands",
    )
    assert "My cross, Bands" in tools.error("pine_open", "run_request_invalid", name="My")
    assert tools.call("pine_set_source", source=NEW, new=True)["bound_to"] is None
    assert app.page_actions() == []


@pytest.mark.parametrize("has_menu", [True, False], ids=["with the title menu", "without it"])
def test_no_saved_script_is_replaced_unless_the_call_names_it(app, tools, has_menu):
    app.open(hasNoTitleMenu=not has_menu)
    assert "would replace" in tools.call("pine_set_source", source=NEW)["warnings"][0]
    for tool in ["pine_compile", "pine_smart_compile"]:
        assert "Save this script before adding?" in tools.error(tool, "desktop_unsaved_changes")
    tools.error("pine_save", "desktop_script_exists", name="bands")
    assert "not to Bands" in tools.error("pine_save", "run_request_invalid", overwrite="Bands")
    if has_menu:
        tools.error("pine_save", "desktop_script_exists")
    else:
        assert not tools.call("pine_new", type="strategy", discard_changes=True)["created"]
        assert tools.call("pine_open", name="Bands")["warnings"]
        tools.error("pine_save", "run_request_invalid", overwrite="My cross")
    assert tools.call("pine_save", name="A copy & more")["action"] == "created"
    assert app.page_actions() == [["save", "A copy & more"]]
    assert tools.page("[account.scripts[0].source, one('[role=dialog]')]") == [MINE, None]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("pine_set_source", {"source": NEW}),
        ("pine_smart_compile", {"source": MINE}),
        ("pine_new", {"type": "library"}),
        ("pine_open", {"name": "Bands"}),
    ],
)
def test_the_users_unsaved_text_stays_unless_the_call_discards_it(app, tools, tool, arguments):
    app.open(hook="editing.text += '// an idea'")
    tools.error(tool, "desktop_unsaved_changes", **arguments)
    assert tools.page("editing.text") == MINE + "// an idea"
    tools.call(tool, discard_changes=True, **arguments)
    assert "an idea" not in tools.page("editing.text") and app.page_actions() == []


def test_text_is_kept_if_it_cannot_be_told_whether_it_is_saved(app, tools):
    app.open(hook="account.isSignedOut = true")
    assert "sign in" in tools.error("pine_set_source", "desktop_refused", source=NEW)
    assert tools.page("editing.text") == MINE


def test_notes_above_a_blank_script_are_unsaved_work(app, tools):
    blank = '// This Pine Script code is free\n// © someone\n//@version=6\nindicator("My script")\nplot(close)'
    app.open(hook=f"editing.script = null; editing.text = {json.dumps('// an idea' + chr(10) + blank)}")
    tools.error("pine_set_source", "desktop_unsaved_changes", source=NEW)
    tools.page(f"editing.text = {json.dumps(blank)}")
    tools.call("pine_set_source", source=NEW)


def test_errors_are_those_of_the_text_that_was_just_written(app, tools):
    app.open(checkDelay=1000)
    for text, has_errors in [(NEW.replace("low", "oops"), True), (NEW, False)]:
        tools.call("pine_set_source", source=text)
        assert tools.call("pine_get_errors")["has_errors"] == has_errors


def test_a_recent_script_in_the_menu_is_not_taken_for_a_new_one(app, tools):
    app.open(hook="account.scripts[1].name = 'Strategy 2'")
    assert tools.call("pine_new", type="strategy")["bound_to"] is None


def test_a_script_that_was_saved_is_reported_even_if_the_editor_stays(app, impatient):
    app.open(hook="bindTo = () => {}")
    saved = impatient.call("pine_save", name="Copy")
    assert (saved["action"], saved["bound_to"]) == ("created", "My cross") and saved["warnings"]
