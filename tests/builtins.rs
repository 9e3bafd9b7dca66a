//! Every overload in the built-in table goes through the compiler, so none can lack an implementation.

mod common;

use std::fmt::Write;
use std::fs;

use common::{SAMPLE_BARS, exits, pineforge};
use serde_json::Value;

/// These are skipped, since a script can have only one declaration. The examples cover them.
const DECLARATIONS: [&str; 4] = ["strategy", "indicator", "study", "library"];

#[test]
fn every_overload_of_v6_compiles() {
    compile_every_overload(6);
}

#[test]
fn every_overload_of_v5_compiles() {
    compile_every_overload(5);
}

#[test]
fn every_overload_of_v4_compiles() {
    compile_every_overload(4);
}

#[test]
fn the_coverage_page_is_current() {
    let (page, _) = exits(0, &mut pineforge(&["coverage", "--markdown"]));
    let stored = include_str!("../docs/coverage.md").replace("\r\n", "\n");
    assert!(page == stored, "run `pineforge coverage --markdown > docs/coverage.md`");
}

#[test]
fn coverage_finds_old_names_and_suggests_near_ones() {
    let (listing, _) = exits(0, &mut pineforge(&["coverage", "sma"]));
    assert!(listing.contains("ta.sma(float source"), "{listing}");
    let (_, refusal) = exits(2, &mut pineforge(&["coverage", "ta.supertrnd"]));
    assert!(refusal.contains("did you mean `ta.supertrend`?"), "{refusal}");
}

fn compile_every_overload(version: u64) {
    let (table, _) = exits(0, &mut pineforge(&["coverage", "--json"]));
    let table: Value = serde_json::from_str(&table).unwrap();
    let mut script = format!("//@version={version}\nstrategy(\"Every overload\")\n{}", prelude(version));
    let mut calls = 0;
    for entry in table["builtins"].as_array().unwrap() {
        let name = entry["name"].as_str().unwrap();
        for overload in entry["overloads"].as_array().unwrap() {
            // Each overload is compiled only for the newest version that has it.
            let newest = overload["versions"].as_array().unwrap().last().unwrap();
            if *newest == version && !DECLARATIONS.contains(&name) {
                script += &statement(name, entry["kind"] == "function", overload);
                calls += 1;
            }
        }
    }
    assert!(calls > 10, "{script}");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("overloads.pine");
    fs::write(&path, script).unwrap();
    // No bar reaches the calls, but the compiler cannot know that.
    exits(0, &mut pineforge(&["run", path.to_str().unwrap(), SAMPLE_BARS]));
}

/// Declares the variables to pass as arguments. They are not constants, so the transpiler cannot fold a call away.
fn prelude(version: u64) -> String {
    let mut prelude = "fixed = input(3)\nfixedText = input(\"a\")\nfixedFlag = input(true)\n".to_owned();
    prelude += "whole = bar_index + 1\nflag = close > open\nwords = flag ? \"a\" : \"b\"\n";
    prelude +=
        "shade = flag ? color.red : color.blue\nlevel = hline(1)\ncurve = plot(close)\nnever = close < 0\n";
    if version > 4 {
        prelude += "type Item\n    float key\nenum Mode\n    fast\n";
    }
    prelude
}

/// Returns a Pine statement that uses `overload` in a branch that never runs.
fn statement(name: &str, is_function: bool, overload: &Value) -> String {
    let signature = overload["signature"].as_str().unwrap();
    let mut call = signature.split(['(', ' ']).next().unwrap().to_owned();
    if is_function {
        let parameters = overload["parameters"].as_array().unwrap();
        let sorts_objects = parameters.iter().any(|parameter| parameter["type"] == "field");
        let generic = if sorts_objects { "Item" } else { "float" };
        let arguments: Vec<_> =
            parameters.iter().map(|parameter| argument(name, parameter, generic)).collect();
        let types = match call.split_once('<') {
            Some((_, "K,")) => "<string, float>",
            Some(_) => "<float>",
            None => "",
        };
        call = format!("{name}{types}({})", arguments.join(", "));
    }
    // Using the result keeps the call from being dropped as dead code.
    let result = signature.rsplit_once(" -> ").unwrap().1;
    let mut statement = "if never\n    ".to_owned();
    if result.ends_with("void") {
        writeln!(statement, "{call}").unwrap();
    } else if result.ends_with(']') {
        let rest = ", _".repeat(result.matches(',').count());
        writeln!(statement, "[first{rest}] = {call}\n    strategy.cancel(na(first) ? \"a\" : \"b\")")
            .unwrap();
    } else {
        writeln!(statement, "strategy.cancel(na({call}) ? \"a\" : \"b\")").unwrap();
    }
    statement
}

/// Returns a Pine expression that fits `parameter`. `generic` is the type to use for `T`.
fn argument(function: &str, parameter: &Value, generic: &str) -> String {
    let ty = parameter["type"].as_str().unwrap().replace("K, V", "string, float");
    let ty = ty.replace('T', generic).replace(['N', 'V'], "float").replace('K', "string");
    if function.starts_with("input") {
        return input_argument(function, parameter["name"].as_str().unwrap(), &ty).to_owned();
    }
    let fixed = parameter["qualifier"] != "series" || function.starts_with("strategy.risk");
    match ty.as_str() {
        "int" | "float" if fixed => "fixed",
        "string" if fixed => match parameter["name"].as_str().unwrap() {
            "value" if function.starts_with("strategy.risk") => "strategy.direction.all",
            "type" if function.starts_with("strategy.risk") => "strategy.cash",
            _ => "fixedText",
        },
        "bool" if fixed => "fixedFlag",
        "int" => "whole",
        "float" | "any" => "close",
        "string" => "words",
        "bool" => "flag",
        "color" => "shade",
        "na" => "na",
        "plot" => "curve",
        "hline" => "level",
        "field" => "\"key\"",
        "Item" => "Item.new()",
        collection if collection.contains('<') => {
            return format!("{}()", collection.replacen('<', ".new<", 1));
        }
        object => return format!("array.get(array.new<{object}>(1), 0)"),
    }
    .to_owned()
}

/// Returns an argument for one of the `input` functions, which cannot take the prelude's variables.
fn input_argument(function: &str, parameter: &str, ty: &str) -> &'static str {
    match (function, parameter, ty) {
        ("input.enum", "defval", _) => "Mode.fast",
        ("input.enum", _, "list") => "[Mode.fast]",
        ("input.source", "defval", _) => "close",
        ("input.session", "defval", _) => "\"0900-1700\"",
        ("input.session", _, "list") => "[\"0900-1700\"]",
        ("input.int" | "input.float" | "input", _, "list") => "[1]",
        (_, _, "list") => "[\"60\"]",
        (_, "type", _) => "input.float",
        (_, _, "string") => "\"60\"",
        (_, _, "bool") => "true",
        (_, _, "color") => "color.red",
        _ => "1",
    }
}
