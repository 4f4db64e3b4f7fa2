use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Document, Invalid, MAX_DEPTH, MAX_VALUES, Stream, Texts, count_values};

fn documents(bytes: &[u8], max_values: usize) -> Vec<Document<'static>> {
    let mut stream = Stream::new(bytes, max_values);
    let mut all = Vec::new();
    while let Some(document) = stream.next_document().unwrap() {
        all.push(document.into_owned());
    }
    all
}

fn values(text: &str, max_values: usize) -> Result<Value, Invalid> {
    let all = documents(text.as_bytes(), max_values);
    all.iter().map(Document::value).filter(|value| *value != Ok(Value::Null)).collect()
}

#[test]
fn values_are_those_that_kubectl_sends() {
    let cases = [
        ("[0644, 0o644, 0x10, 1_000, 1e3, 1.50]", json!([[420, 420, 16, 1000, 1000.0, 1.5]])),
        ("[yes, No, on, OFF, y, 'yes', ~]", json!([[true, false, true, false, true, "yes", null]])),
        ("[2024-01-02, 2024-01-02T03:04:05Z, 1.2.3, =]", json!([["2024-01-02", "2024-01-02T03:04:05Z", "1.2.3", "="]])),
        ("a: 1\na: 2\n80: http", json!([{"a": 2, "80": "http"}])),
        ("a: &x {b: 1, c: 2}\nd: {<<: *x, c: 3}", json!([{"a": {"b": 1, "c": 2}, "d": {"b": 1, "c": 3}}])),
        ("---\n# nothing\n---\na: 1\n...\n---\nb: 2\n---\n", json!([{"a": 1}, {"b": 2}])),
        ("a: 1\n...\nb: 2\n...", json!([{"a": 1}, {"b": 2}])),
        ("a: 1\n---", json!([{"a": 1}])),
        ("%YAML 1.1\n---\na: 1\n", json!([{"a": 1}])),
        ("\u{feff}a: |\r\n  one\r\n  two\r\n", json!([{"a": "one\ntwo\n"}])),
        ("a: 1\n\u{feff}---\nb: 2\n---\n\u{feff}c: 3\n", json!([{"a": 1}, {"b": 2}, {"c": 3}])),
        ("{\n\t\"a\": \"\\/\\ud83d\\ude00\",\n\t\"b\":[1]\n}", json!([{"a": "/😀", "b": [1]}])),
        ("{\"a\": 1}{\"b\": 2}\n\u{feff}{\"c\": 3}\n---\n{}", json!([{"a": 1}, {"b": 2}, {"c": 3}, {}])),
        ("{\"a\": 1}\n---\n# more\nb: 2\n---\n{\"c\": 3}", json!([{"a": 1}, {"b": 2}, {"c": 3}])),
        ("{a: 1}\n---\nb: 2", json!([{"a": 1}, {"b": 2}])),
        ("{\"a\": 1,}", json!([{"a": 1}])),
    ];
    for (text, expected) in cases {
        assert_eq!(values(text, MAX_VALUES), Ok(expected), "{text}");
    }
}

#[test]
fn an_error_has_its_line_in_the_file() {
    let cases: [(&[u8], u32, &str); 4] = [
        (b"a: 1\n---\nb: 2\nc: d: e\n", 4, "invalid YAML"),
        (b"{}\n{\"a\":\n ]}\n", 3, "invalid JSON"),
        (b"a: 1\nb: caf\xe9\n", 2, "save the file as UTF-8"),
        (b"a\0:\0", 1, "save the file as UTF-8"),
    ];
    for (bytes, line, words) in cases {
        let invalid = documents(bytes, MAX_VALUES).iter().find_map(|document| document.value().err()).unwrap();
        assert!(invalid.line == line && invalid.message.contains(words), "{invalid}");
    }
}

#[test]
fn an_outline_leads_back_to_the_line_and_the_spelling() {
    let text = "---\n---\nx: 0\n---\né: ü\nlist:\n  - &v 1.10\n  - c: *v\n    d: no # really\n";
    let outline = documents(text.as_bytes(), MAX_VALUES).pop().unwrap().outline();
    let at = |steps: &[&str]| steps.iter().fold(&outline, |outline, step| outline.child(step).unwrap());
    assert_eq!([at(&["list"]).line(), at(&["list", "1", "d"]).line()], [6, 9]);
    let spellings = [at(&["list", "0"]), at(&["list", "1", "c"]), at(&["list", "1", "d"])].map(|it| it.spelling());
    assert_eq!(spellings, [Some("1.10"), Some("1.10"), Some("no")]);
}

#[test]
fn only_the_named_fields_become_text() {
    let texts = Texts::new(&["name", "list.[a.b].value"]).or_numbers(&["limits"]);
    let text = "name: 4.10\nother: 4.10\nlimits: [4.9, 4.10]\nlist: [{value: no, type: a.b}, {value: no}]\nitems: [{name: 01}]";
    let document = Document::from_yaml(text, MAX_VALUES);
    let json = document.json(texts).unwrap();
    let expected = json!({
        "name": "4.10", "other": 4.1, "limits": [4.9, "4.10"],
        "list": [{"value": "no", "type": "a.b"}, {"value": false}], "items": [{"name": "01"}],
    });
    assert_eq!(json.text, expected.to_string());
    assert!(json.has_unquoted);
    assert!(!Document::from_yaml("limits: 4.9", MAX_VALUES).json(texts).unwrap().has_unquoted);
}

#[test]
fn a_type_gets_the_spelling_and_names_what_it_lacks() {
    #[derive(Debug, Deserialize)]
    struct Outer {
        inner: Option<Inner>,
    }
    #[derive(Debug, Deserialize)]
    struct Inner {
        labels: BTreeMap<String, String>,
    }

    let mut unknown = Vec::new();
    let document = Document::from_yaml("inner:\n  labels: {a: 1.10, b: NO}\n  lables: {}\n", MAX_VALUES);
    let outer: Outer = document.typed(|path| unknown.push(path)).unwrap();
    assert_eq!(json!(outer.inner.unwrap().labels), json!({"a": "1.10", "b": "NO"}));
    assert_eq!(unknown, ["inner.lables"]);

    let invalid = Document::from_yaml("inner:\n  labels: [a]\n", MAX_VALUES).typed::<Outer>(drop).unwrap_err();
    assert!(invalid.line == 2 && invalid.message.starts_with("inner.labels: "), "{invalid}");
}

#[test]
fn nesting_aliases_and_values_are_bounded() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(values(&nested(MAX_DEPTH), MAX_VALUES).is_ok());
    assert!(values(&nested(MAX_DEPTH + 1), MAX_VALUES).unwrap_err().message.contains("100 levels"));

    let level = |n: usize| format!("l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 10].join(","));
    let laughs = format!("l0: &l0 {}\n{}", "ha".repeat(5000), (1..12).map(level).collect::<String>());
    assert!(values(&laughs, MAX_VALUES).is_err());

    let escapes = format!("a: &a \"{}\"\nb: [{}]", "\\0".repeat(10_000), "*a,".repeat(300));
    let invalid = Document::from_yaml(&escapes, MAX_VALUES).json(Texts::new(&[])).unwrap_err();
    assert!(invalid.message.contains("16 MiB"), "{invalid}");

    assert_eq!(count_values(r#"{"a,": [1, "\",[{"], "b": null}"#), 7);
    for start in ["{\"a\": [", "---\n{a: ["] {
        let with_items = |count: usize| format!("{start}{}0]}}", "0,".repeat(count - 1));
        assert!(values(&with_items(97), 100).is_ok());
        assert!(values(&with_items(98), 100).unwrap_err().message.contains("100 values"));
    }
}
