//! Tests of definitions, renaming and the outline.

use pineforge_transpiler::ide::{find_references, rename};

use crate::{SHAPES, analysis, at_cursor, script};

/// Renames the name at the cursor, and returns the script.
fn renamed(body: &str, new_name: &str) -> Result<String, String> {
    let (analysis, offset) = at_cursor(body);
    let places = rename(&[&analysis], &analysis.name_at(offset).ok_or("no name")?, new_name)?;
    let mut text = analysis.text().to_owned();
    places.iter().rev().for_each(|place| text.replace_range(place.span.range(), new_name));
    Ok(text)
}

/// Checks that renaming changes exactly the names that are marked with `@`.
#[track_caller]
fn check(marked: &str) {
    let mut expected = String::new();
    for (at, part) in marked.replace("$0", "").replace("//@", "//\0").split('@').enumerate() {
        let rest = part.trim_start_matches(|char: char| char.is_alphanumeric());
        expected.extend(if at == 0 { ["", part] } else { ["fresh", rest] });
    }
    let body = marked.replace("//@", "//\0").replace('@', "").replace('\0', "@");
    assert_eq!(renamed(&body, "fresh"), Ok(script(&expected.replace('\0', "@"))));
}

#[track_caller]
fn check_refused(body: &str, new_name: &str, reason: &str) {
    let error = renamed(body, new_name).unwrap_err();
    assert!(error.contains(reason), "{error}");
}

#[test]
fn variables_follow_their_scopes() {
    check("@a$0 = 1\nif true\n    a = @a + 1\n    a := 3\nf(a, b = @a) => a\n@a += @a[1] // a");
    check("i = 0\nfor [n, @i] in array.from(i)\n    x = @i$0 + n");
    check("f(@size$0) => @size\ng(size) => size\nf(@size = g(size = 1))");
    check("f(string @timeframe$0) => timeframe.change(@timeframe) and timeframe.isdaily");
    check("//@version=2\nstudy('')\n@s = nz(@s$0[1]) + close");
}

#[test]
fn functions_and_variables_have_separate_names() {
    check("@f(x) => x\nf = @f$0(1)\nplot(f)");
    check("@f(int x) => x\nf(string x) => x\n@f$0(1)\nf('')");
}

#[test]
fn members_follow_their_types() {
    let types = "type A\n    int @n\ntype B\n    int n\n";
    check(&format!("{types}a = A.new(@n = 1)\na.@n$0 := B.new(n = 2).n\nx = array.from(a).first().@n"));
    check("type A\n    int @n$0\ntype B\n    int @n\nf(v) => v.@n\nf(A.new())\nf(B.new())");
    check("method @size$0(int n) => n\nx = array.from(1).size().@size() + @size(2)");
    check("type @T$0\n    @T next\nmap<int, @T> m = map.new<int, @T>()\nf(@T[] ts) => @T.copy(@T.new())");
    check("enum E\n    @up$0\nup = E.@up");
    check(
        "import me/shapes/1 as @ta$0\n@ta.Zone z = @ta.Zone.new(ta.sma(close, 2))\nx = @ta.height(z)\ny = @ta.Side.above",
    );
}

#[test]
fn a_rename_that_could_change_the_script_is_refused() {
    check_refused("a$0 = 1\nb = 2", "b", "clash");
    check_refused("a$0 = 1\nf(b) => a + b", "b", "clash");
    check_refused("a$0 = 1\nplot(close)", "close", "clash");
    check_refused("a$0 = 1", "if", "not a name");
    check_refused("a$0 = 1\nb = * a", "c", "script:4 has an error");
    check_refused(
        "type T\n    int n$0\nf(v) => v.n",
        "m",
        "script:5 uses that name on a value whose type is unknown",
    );
    check_refused("import me/shapes/1\nx = shapes$0.Side.above", "s", "no alias");
    check_refused("plot(clo$0se)", "c", "no name");
}

#[test]
fn a_library_is_searched_and_renamed_with_its_users() {
    let (user, offset) = at_cursor("import me/shapes/1 as s\nplot(s.Zone.new(top = 1).to$0p)");
    let definition = &user.definitions(offset)[0];
    assert_eq!(
        (&*definition.file, definition.span.start as usize),
        ("shapes", SHAPES.find("top\n").unwrap())
    );

    let (scripts, name) = ([&user, &analysis("shapes", SHAPES)], user.name_at(offset).unwrap());
    let places = find_references(&scripts, &name);
    assert_eq!(
        places.iter().map(|place| &*place.file).collect::<Vec<_>>(),
        ["script", "script", "shapes", "shapes"]
    );
    assert_eq!(rename(&scripts, &name, "upper"), Ok(places));
    assert!(rename(&scripts, &name, "bottom").is_err());
}

#[test]
fn the_outline_lists_the_top_level_despite_errors() {
    let outline =
        analysis("script", &script("n = 1\ntype T\n    int a\nf(int x) =>\n    y = x +\n    x")).outline();
    let details: Vec<_> = outline.iter().chain(&outline[1].children).map(|item| &*item.detail).collect();
    assert_eq!(details, ["const int n", "type T", "f(int x) → simple int", "int a"]);
}
