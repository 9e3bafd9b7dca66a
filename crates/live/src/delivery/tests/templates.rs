//! Tests of filling templates.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::delivery::{check_template, env_placeholder, fill_template};

#[track_caller]
fn check(template: &str, expected: &str) {
    let value = |name: &str| {
        let value = match name {
            "close" | r#"plot("Fast MA")"# => "1.5",
            "na" => "NaN",
            "text" => r#"","qty":"9"#,
            "object" => r#"{"a": [1]}"#,
            "again" => "{{close}}",
            "empty" => "",
            _ => return None,
        };
        Some(value.to_owned())
    };
    assert_eq!(fill_template(template, &value), expected);
}

#[test]
fn text_gets_plain_replacement() {
    check("{{object}}", r#"{"a": [1]}"#);
    check(" {{text}}\n", " \",\"qty\":\"9\n");
    check("[{{close}}] \"{{text}}\" {{na}}", r#"[1.5] "","qty":"9" NaN"#);
    check("{{again}} {{other}} {{{close}}} }} {{", "{{close}} {{other}} {1.5} }} {{");
    check("{{other}} {{text}}", r#"{{other}} ","qty":"9"#);
}

#[test]
fn a_value_stays_one_value_in_json() {
    check(r#"{"a":"<{{text}}>","b":{{text}}}"#, r#"{"a":"<\",\"qty\":\"9>","b":"\",\"qty\":\"9"}"#);
    check(r#"{"a":{"b":{{close}}}}"#, r#"{"a":{"b":1.5}}"#);
    check(r#"[{{na}},"{{na}}",{{empty}},{{object}},-{{close}}]"#, r#"[null,"NaN","",{"a": [1]},-1.5]"#);
    check(r#"{"a":{"b":"\"{{again}}"}}"#, r#"{"a":{"b":"\"{{close}}"}}"#);
    check(r#"{"a":"{{","b":"}}","c":{{na}}}"#, r#"{"a":"{{","b":"}}","c":null}"#);
}

#[test]
fn a_title_may_be_quoted_either_way() {
    check(r#"["{{plot("Fast MA")}}","{{plot(\"Fast MA\")}}",{{plot("Fast MA")}}]"#, r#"["1.5","1.5",1.5]"#);
    check(r#"["{{plot("No")}}","{{plot(\"No\")}}"]"#, r#"["{{plot(\"No\")}}","{{plot(\"No\")}}"]"#);
}

#[test]
fn json_with_a_mistake_is_still_protected() {
    check("\u{feff}[{{na}}]", "[null]");
    check(r#"{ "a":{{other}},"b":"{{text}}",}"#, r#"{ "a":{{other}},"b":"\",\"qty\":\"9",}"#);
    check(r#"{"a":"\{{text}}"}"#, r#"{"a":"\\\",\"qty\":\"9"}"#);
}

#[test]
fn variables_must_be_set() {
    assert_eq!(env_placeholder("env.CARGO_PKG_NAME").as_deref(), Some(env!("CARGO_PKG_NAME")));
    assert_eq!(env_placeholder("CARGO_PKG_NAME"), None);
    assert!(check_template("{{env.CARGO_PKG_NAME}} {{other}}").is_ok());
    let error = check_template(r#"{"a":{"b":{{env.PINEFORGE_NEVER_SET}}}}"#).unwrap_err();
    assert!(error.message.contains("PINEFORGE_NEVER_SET"));
    assert!(check_template("{{env.}}").is_err() && check_template("{{env.a=\0}}").is_err());
}

fn random_text(random: &mut Rng) -> String {
    const PARTS: [&str; 22] = [
        "\"", "\\", "{", "}", "{{", "}}", "{{0}}", "[", "]", ",", ":", "\n", "\0", " ", "1", "-", "e9",
        "true", "NaN", "é🚀", "\\u", "plot(",
    ];
    (0..random.usize(..6)).map(|_| PARTS[random.usize(..PARTS.len())]).collect()
}

/// Returns a random template and the JSON that it should give. The placeholder `{{N}}` has the value `values[N]`.
fn random_json(random: &mut Rng, values: &[String], depth: u32) -> (String, Value) {
    let index = random.usize(..values.len());
    let (placeholder, value) = (format!("{{{{{index}}}}}"), &values[index]);
    match random.u8(if depth == 0 {
        0..2
    } else if depth < 3 {
        0..4
    } else {
        2..4
    }) {
        kind @ (0 | 1) => {
            let (first, first_value) = random_json(random, values, depth + 1);
            let (second, second_value) = random_json(random, values, depth + 1);
            match kind {
                0 => (format!("[{first}, {second}]"), json!([first_value, second_value])),
                _ => (
                    format!(r#"{{"a":{first},"b":{second}}}"#),
                    json!({ "a": first_value, "b": second_value }),
                ),
            }
        }
        2 => (format!(r#""\"{placeholder}\\""#), json!(format!("\"{value}\\"))),
        _ if value == "NaN" => (placeholder, Value::Null),
        _ => (placeholder, serde_json::from_str(value).unwrap_or_else(|_| json!(value))),
    }
}

#[test]
fn any_values_give_json_of_the_same_shape() {
    for seed in 0..2000 {
        let mut random = Rng::with_seed(seed);
        let values: Vec<String> = (0..4).map(|_| random_text(&mut random)).collect();
        let (template, expected) = random_json(&mut random, &values, 0);
        let filled = fill_template(&template, &|name| values.get(name.parse::<usize>().ok()?).cloned());
        assert_eq!(
            serde_json::from_str(&filled).ok(),
            Some(expected),
            "seed {seed}: {template} gave {filled}"
        );
    }
}

#[test]
fn any_text_is_a_template() {
    for seed in 0..2000 {
        let mut random = Rng::with_seed(seed);
        let template = ["", "{\"", "["][random.usize(..3)].to_owned()
            + &random_text(&mut random)
            + &random_text(&mut random);
        let value = random_text(&mut random);
        fill_template(&template, &|_| Some(value.clone()));
        assert!(template.contains("plot(") || fill_template(&template, &|_| None) == template, "seed {seed}");
    }
}
