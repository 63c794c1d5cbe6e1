//! What is JSON text, and the scanner that reads it.

use schemagate::validate::Reason;
use schemagate::validate::json::scanner::{Flaw, Kind, Scanner};
use serde_json::{Value, json};

use crate::{for_schema, refusal};

#[test]
fn broken_text_is_refused_with_its_kind_of_damage() {
    let anything = for_schema(&json!(true));
    let cases: &[(&[u8], Reason)] = &[
        (b"", Reason::Truncated),
        (b" \n", Reason::Truncated),
        (br#"{"a":[1,"#, Reason::Truncated),
        (br#""open"#, Reason::Truncated),
        (b"[tru", Reason::Truncated),
        (b"{}{}", Reason::TrailingBytes),
        (b"1\0", Reason::TrailingBytes),
        (b"[1,]", Reason::Malformed),
        (b"[01]", Reason::Malformed),
        (b"[1e]", Reason::Malformed),
        (b"[NaN]", Reason::Malformed),
        (b"1e400", Reason::Malformed),
        (b"{1:2}", Reason::Malformed),
        (b"\"a\nb\"", Reason::Malformed),
        (br#""\x41""#, Reason::Malformed),
        (b"\xEF\xBB\xBF{}", Reason::Malformed),
        (br#""\ud83d""#, Reason::BadText),
        (br#""\ude9a\ud83d""#, Reason::BadText),
        (b"\"\xC3\"", Reason::BadText),
    ];
    for (payload, reason) in cases {
        assert_eq!(refusal(&anything, payload).0, *reason, "{}", payload.escape_ascii());
    }
}

#[test]
fn tokens_are_read_at_every_length_and_distance_from_the_end() {
    let anything = for_schema(&json!(true));
    for length in 0..70 {
        let (digits, letters) = ("7".repeat(length), "x".repeat(length));
        let tokens = [
            format!("-{digits}"),
            format!("{digits}.5"),
            format!("0.{digits}"),
            format!("1{digits}.{digits}e-7"),
            format!("\"{letters}\""),
            format!("\"{letters}\\u00e9\\\\\""),
            format!("\"{letters}\\\""),
            format!("\"{letters}\u{1f}\""),
            format!("{}null", " ".repeat(length)),
        ];
        for (token, padding) in
            tokens.iter().flat_map(|token| [0, 1, 15, 31, 32, 33].map(|padding| (token, padding)))
        {
            // Short texts are read from a copy, and long ones in place.
            for indent in [0, 180, 300] {
                let text = format!("{}{token}{}", " ".repeat(indent), " ".repeat(padding));
                assert_eq!(
                    anything.check(text.as_bytes()).is_ok(),
                    serde_json::from_str::<Value>(&text).is_ok(),
                    "{text}"
                );
            }
        }
    }
}

#[test]
fn chosen_members_are_read_in_place() -> Result<(), Flaw> {
    let scanner =
        Scanner::new(r#" {"skip": [{"n": 1}], "\u006e": -12, "s": "a\n\ud83d\ude9a", "f": 2.5e1} "#);
    let find = |name| scanner.find(scanner.start(), name).map(Option::unwrap);
    assert_eq!(scanner.kind(find("skip")?)?, Kind::Array);
    assert_eq!(scanner.number(find("n")?)?.as_integer(), Some(-12));
    assert_eq!(scanner.number(find("f")?)?.as_integer(), None);
    assert_eq!(scanner.number(find("f")?)?.as_f64(), 25.0);
    assert_eq!(scanner.string(find("s")?)?.decode(), "a\n🚚");
    assert_eq!(scanner.find(scanner.start(), "absent")?, None);
    Ok(())
}
