//! Tests of string functions, and of number, message, time and regular expression formats.

use std::sync::Arc;

use super::*;
use crate::base::failure::catch;
use crate::base::value::NA;
use crate::script::output::testing::context;

fn formatted(number: f64, format: &str) -> String {
    let mut out = String::new();
    write_formatted(&mut out, number, format, 0.25);
    out
}

fn message(pattern: &str, numbers: &[f64]) -> Result<String, String> {
    let arguments: Vec<Value> = numbers.iter().map(|&number| number.into()).collect();
    let mut out = String::new();
    catch(|| write_message(&mut out, pattern, &arguments, &context(1))).map(|()| out)
}

fn time(time: f64, pattern: &str, zone: &str) -> Result<String, String> {
    let cx = &mut context(1);
    let (pattern, zone) = (cx.heap.intern(pattern), cx.heap.intern(zone));
    catch(|| TimeFormat::default().format(time, pattern, zone, cx)).map(|text| cx.heap.text(text).into())
}

fn first_match(source: &str, pattern: &str) -> Result<String, String> {
    let cx = &mut context(1);
    let (source, pattern) = (cx.heap.intern(source), cx.heap.intern(pattern));
    catch(|| CachedRegex::default().find(source, pattern, cx)).map(|text| cx.heap.text(text).into())
}

#[test]
fn numbers_show_up_to_ten_decimals() {
    for (number, text) in [
        (1.0, "1"),
        (-0.0, "0"),
        (-1e-12, "0"),
        (0.1 + 0.2, "0.3"),
        (-2.0 / 3.0, "-0.6666666667"),
        (0.99999999999, "1"),
        (1e20, "100000000000000000000"),
        (1e21, "1E21"),
        (1.5e-22, "1.5E-22"),
        (NA, "NaN"),
        (f64::INFINITY, "NaN"),
    ] {
        assert_eq!(number_to_string(number), text);
    }
}

#[test]
fn a_float_in_a_list_keeps_every_digit_and_reads_back() {
    let written = |number| {
        let mut out = String::new();
        write_float(&mut out, number);
        out
    };
    let numbers = [0.0, -3.0, 0.001, 9_999_999.0, 1e7, 0.000_25, f64::INFINITY];
    assert_eq!(numbers.map(written), ["0.0", "-3.0", "0.001", "9999999.0", "1.0E7", "2.5E-4", "NaN"]);
    let mut random = fastrand::Rng::with_seed(1);
    for number in (0..2_000).map(|_| (random.f64() - 0.5) * 10_f64.powi(random.i32(-9..12))) {
        assert_eq!(written(number).parse(), Ok(number));
    }
}

#[test]
fn masks_round_half_up_on_the_digits() {
    for (number, mask, text) in [
        (2.675, "#.##", "2.68"),
        (0.5, "#.##", "0.5"),
        (0.5, "#.00", ".50"),
        (0.5, "#", "1"),
        (0.04, "#", "0"),
        (0.0, "0.0%", "0.0%"),
        (-0.001, "0.00", "0.00"),
        (999.999, "#,##0.00", "1,000.00"),
        (1234567.0, "#,###", "1,234,567"),
        (7.0, "000", "007"),
        (0.285, "#%", "29%"),
        (-5.0, "$#.0", "-$5.0"),
        (-5.0, "+#;(#)", "(5)"),
        (5.0, "+#;(#)", "+5"),
        (5.0, "'#'# o''clock '%'", "#5 o'clock %"),
        (12345.0, "0.##E0", "1.23E4"),
        (0.00999, "0.0E00", "1.0E-02"),
        (NA, "$#", "NaN"),
    ] {
        assert_eq!(formatted(number, mask), text, "{number} with {mask}");
    }
}

#[test]
fn named_formats_write_ticks_percent_and_volume() {
    assert_eq!(formatted(10.125, "mintick"), "10.25");
    assert_eq!(formatted(-10.1, "mintick"), "-10.00");
    assert_eq!(formatted(1.005, "percent"), "1.01%");
    assert_eq!(formatted(999.4, "volume"), "999");
    assert_eq!(formatted(1500.0, "volume"), "1.5K");
    assert_eq!(formatted(-12_345_678.0, "volume"), "-12.346M");
}

#[test]
fn messages_round_as_the_binary_value_does() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let number = f64::from(random.i32(-200_000..200_000)) / [8.0, 200.0, 1000.0][random.usize(..3)];
        assert_eq!(message("{0,number,0.00}", &[number]).unwrap(), format!("{number:.2}"));
    }
}

#[test]
fn messages_follow_java() {
    for (pattern, text) in [
        ("{0} {1}", "1,234.568 0.125"),
        ("{0, number, integer}", "1,235"),
        ("{1,number,percent}", "12%"),
        ("{1,Number,0.000}", "0.125"),
        ("{0,number,currency}", "$1,234.57"),
        ("'{0}' it''s {7} }", "{0} it's {7} }"),
        ("{0,date} {0,time,HH:mm:ss.SSS}", "Jan 1, 1970 00:00:01.234"),
        ("{1,choice,0#none|0<some: {1}|1#all}", "some: 0.125"),
    ] {
        assert_eq!(message(pattern, &[1234.5678, 0.125]).unwrap(), text);
    }
    assert!(message("{0", &[1.0]).unwrap_err().contains("with no `}`"));
    assert!(message("{\"a\": 1}", &[1.0]).unwrap_err().contains("number of an argument"));
}

#[test]
fn times_follow_java() {
    // Sunday 31 December 2023, 00:05:09.007 UTC.
    let moment = 1_703_981_109_007.0;
    for (pattern, zone, text) in [
        ("", "", "2023-12-31T00:05:09+0000"),
        ("EEE, d MMM yy h:mm a z", "America/New_York", "Sat, 30 Dec 23 7:05 PM EST"),
        ("EEEE MMMM D k K hh S", "UTC", "Sunday December 365 24 0 12 7"),
        ("YYYY w W F u", "UTC", "2024 1 6 5 7"),
        ("X XX XXX z", "GMT+5:30", "+05 +0530 +05:30 GMT+05:30"),
        ("H 'o''clock'", "UTC-1", "23 o'clock"),
    ] {
        assert_eq!(time(moment, pattern, zone).unwrap(), text);
    }
    assert_eq!(time(NA, "yyyy", "").unwrap(), "1970");
    assert!(time(moment, "ddTHH", "").unwrap_err().contains("`T`"));
    assert!(time(moment, "H", "Nowhere").unwrap_err().contains("not a time zone"));
}

#[test]
fn patterns_take_java_syntax() {
    for (source, pattern, expected) in [
        ("NASDAQ:AAPL", r"[\w]+\:", "NASDAQ:"),
        ("abc", "x", ""),
        ("Buy now", "(?i)bUY", "Buy"),
        ("a.b*c", r"\Q.b*\E", ".b*"),
        ("é12ab", r"\p{Alpha}+", "ab"),
        ("1é2", r"\pL", "é"),
        ("k=v\n", r"(?<==)\w\Z", "v"),
        ("ab", r"\Ab", ""),
        ("a-b c!", r"[\w-\s-.]+", "a-b c"),
        ("x]}", r"[]]}", "]}"),
        ("aaa", "a{2}", "aa"),
    ] {
        assert_eq!(first_match(source, pattern).unwrap(), expected, "{pattern}");
    }
    for pattern in ["a++", "(?>a)", "[a-z&&[^b]]", "a(?i)b"] {
        assert!(first_match("a", pattern).unwrap_err().contains("is not supported"), "{pattern}");
    }
    assert!(first_match("a", "(").unwrap_err().contains("cannot use the pattern"));
}

#[test]
fn any_format_gives_text_or_a_pine_error() {
    let mut random = fastrand::Rng::with_seed(2);
    let pieces = [
        "#", "0", ".", ",", ";", "'", "%", "E", "é", "{", "}", "{0,", "number,", "date,", "choice,", "|",
        "\\", "[", "(", "z",
    ];
    for _ in 0..3000 {
        let pattern: String = (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let number = f64::from_bits(random.u64(..0x7FF0 << 48));
        assert!(formatted(number, &pattern).contains(|c: char| c.is_ascii_digit()), "{pattern}");
        for result in [message(&pattern, &[number]), time(number, &pattern, ""), first_match("é0", &pattern)]
        {
            assert!(result.err().is_none_or(|problem| !problem.is_empty()));
        }
    }
}

#[test]
fn positions_count_utf16_units() {
    assert_eq!(plain::length("é🚀"), 3.0);
    assert_eq!(plain::pos("é🚀x", "x"), 3.0);
    assert!(plain::pos("a", "b").is_nan());
    assert_eq!(plain::substring("é🚀xy", 1.9, 4.0), "🚀x");
    assert_eq!(plain::substring("abc", NA, 9.0), "abc");
    assert_eq!(plain::substring("abc", 3.0, NA), "");
    assert!(catch(|| plain::substring("abc", 4.0, NA)).is_err());
    assert!(catch(|| plain::substring("abc", -1.0, 2.0)).is_err());
}

#[test]
fn replace_split_and_repeat_handle_edge_cases() {
    assert_eq!(plain::replace("aaa", "aa", "X", 1.0), "aX");
    assert_eq!(plain::replace("aaa", "aa", "X", 2.0), "aaa");
    assert_eq!(plain::replace_all("a.b.c", ".", ""), "abc");
    assert_eq!(plain::split("a,,é,", ","), ["a", "", "é", ""]);
    assert_eq!(plain::split("aé", ""), ["a", "é"]);
    assert_eq!(plain::split("", ""), [""]);
    assert_eq!(plain::repeat("ab", 3.0, "-"), "ab-ab-ab");
    assert_eq!(plain::repeat("ab", 0.0, "-"), "");
    assert!(catch(|| plain::repeat("ab", 1e18, "")).unwrap_err().contains("40960"));
}

#[test]
fn only_plain_decimals_are_numbers() {
    assert_eq!(["-1.5", " +.5", "\t7.\n"].map(plain::tonumber), [-1.5, 0.5, 7.0]);
    for text in ["", ".", "1e3", "1 1", "1.2.3", "1,5", "inf"] {
        assert!(plain::tonumber(text).is_nan(), "{text}");
    }
}

#[test]
fn values_print_by_kind() {
    let cx = &mut context(1);
    let (word, mask) = (cx.heap.intern("up"), cx.heap.intern("0.0"));
    let list = cx.heap.new_array(&[1.0.into(), NA.into(), 2.25.into()]);
    for (value, format, expected) in [
        (Value::from(true), Str::NA, "true"),
        (word.into(), mask, "up"),
        (list.into(), Str::NA, "[1, NaN, 2.25]"),
        (list.into(), mask, "[1.0, NaN, 2.3]"),
    ] {
        let text = tostring(value, format, cx);
        assert_eq!(cx.heap.text(text), expected);
    }
    assert_eq!(concat(Str::NA, word, cx), word);
    assert_eq!(concat(word, word, cx), cx.heap.intern("upup"));
}

#[test]
fn a_recalled_string_equals_a_new_one_across_collections_and_ticks() {
    let (mut random, cx) = (fastrand::Rng::with_seed(3), &mut context(1));
    for _ in 0..20_000 {
        if random.u8(..) == 0 {
            cx.heap.collect(|_| ());
        }
        let mintick = [0.25, 0.1][random.usize(..2)];
        Arc::make_mut(&mut cx.frame.feed).instrument.mintick = mintick;
        let (number, format) = (f64::from(random.u8(..12)) / 8.0, ["", "0.0", "mintick"][random.usize(..3)]);
        let mut expected = format.to_owned();
        write_formatted(&mut expected, number, format, mintick);
        let format = cx.heap.intern(format);
        let joined = concat(format, tostring(number.into(), format, cx), cx);
        assert_eq!(cx.heap.text(joined), expected);
        assert_eq!(cx.heap.intern(&expected), joined);
    }
}
