//! The files that Protobuf schemas import without listing them as references.
//!
//! Only their layout on the wire matters here, so each is built from a list of fields.

/// A file's name, its package, and its types. A message's fields are numbered from 1, and an enum's values from 0.
const FILES: [(&str, &str, &[&str]); 21] = [
    ("confluent/meta", "confluent", &[]),
    ("confluent/type/decimal", "confluent.type", &["Decimal: bytes value, uint32 precision, int32 scale"]),
    ("confluent/types/decimal", "confluent.type", &[]),
    ("confluent/type/variant", "confluent.type", &["Variant: bytes metadata, bytes value"]),
    google(
        "google/type/calendar_period",
        &["CalendarPeriod = CALENDAR_PERIOD_UNSPECIFIED DAY WEEK FORTNIGHT MONTH QUARTER HALF YEAR"],
    ),
    google(
        "google/type/color",
        &["Color: float red, float green, float blue, .google.protobuf.FloatValue alpha"],
    ),
    google("google/type/date", &["Date: int32 year, int32 month, int32 day"]),
    google(
        "google/type/datetime",
        &[
            "DateTime: int32 year, int32 month, int32 day, int32 hours, int32 minutes, int32 seconds, \
         int32 nanos, .google.protobuf.Duration utc_offset, TimeZone time_zone",
            "TimeZone: string id, string version",
        ],
    ),
    google(
        "google/type/dayofweek",
        &["DayOfWeek = DAY_OF_WEEK_UNSPECIFIED MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY"],
    ),
    google("google/type/decimal", &["Decimal: string value"]),
    google(
        "google/type/expr",
        &["Expr: string expression, string title, string description, string location"],
    ),
    google("google/type/fraction", &["Fraction: int64 numerator, int64 denominator"]),
    google(
        "google/type/interval",
        &["Interval: .google.protobuf.Timestamp start_time, .google.protobuf.Timestamp end_time"],
    ),
    google("google/type/latlng", &["LatLng: double latitude, double longitude"]),
    google("google/type/localized_text", &["LocalizedText: string text, string language_code"]),
    google("google/type/money", &["Money: string currency_code, int64 units, int32 nanos"]),
    google(
        "google/type/month",
        &["Month = MONTH_UNSPECIFIED JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER \
         NOVEMBER DECEMBER"],
    ),
    google(
        "google/type/phone_number",
        &["PhoneNumber: string e164_number, ShortCode short_code, string extension \
         / ShortCode: string region_code, string number"],
    ),
    google(
        "google/type/postal_address",
        &["PostalAddress: int32 revision, string region_code, string language_code, string postal_code, \
         string sorting_code, string administrative_area, string locality, string sublocality, \
         repeated string address_lines, repeated string recipients, string organization"],
    ),
    google("google/type/quaternion", &["Quaternion: double x, double y, double z, double w"]),
    google("google/type/timeofday", &["TimeOfDay: int32 hours, int32 minutes, int32 seconds, int32 nanos"]),
];

/// What a file imports if its text holds the word.
const IMPORTS: [(&str, &str); 3] =
    [("FloatValue", "wrappers"), ("Duration", "duration"), ("Timestamp", "timestamp")];

const fn google<'a>(name: &'a str, types: &'a [&'a str]) -> (&'a str, &'a str, &'a [&'a str]) {
    (name, "google.type", types)
}

pub fn files() -> impl Iterator<Item = (String, Vec<u8>)> {
    FILES.into_iter().map(|(name, package, types)| {
        let types: String = types.iter().copied().map(declaration).collect();
        let mut text = format!("syntax = \"proto3\"; package {package};");
        for (_, file) in IMPORTS.iter().filter(|(word, _)| types.contains(word)) {
            text += &format!("import \"google/protobuf/{file}.proto\";");
        }
        if name == "confluent/types/decimal" {
            text += "import public \"confluent/type/decimal.proto\";";
        }
        (format!("{name}.proto"), (text + &types).into_bytes())
    })
}

/// `Name: fields`, with any nested message after a slash, or `Name = VALUES`.
fn declaration(outline: &str) -> String {
    if let Some((name, values)) = outline.split_once(" = ") {
        return format!("enum {name} {{ {} }}", numbered(values.split(' '), 0));
    }
    let (outer, nested) = outline.split_once(" / ").map_or((outline, None), |(a, b)| (a, Some(b)));
    let (name, fields) = outer.split_once(": ").expect("a message has a name");
    let nested = nested.map(declaration).unwrap_or_default();
    format!("message {name} {{ {nested} {} }}", numbered(fields.split(", "), 1))
}

fn numbered<'a>(items: impl Iterator<Item = &'a str>, first: usize) -> String {
    items.zip(first..).map(|(item, number)| format!("{item} = {number};")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::registry::confluent::{definition, source};
    use crate::schema::Format;

    #[test]
    fn a_schema_can_import_them_all() {
        let imports: String = files().map(|(name, _)| format!("import \"{name}\";")).collect();
        let message = "message M { google.type.PhoneNumber.ShortCode a = 1; confluent.type.Decimal b = 2; }";
        definition(&source(Format::Protobuf, &format!("syntax = \"proto3\"; {imports} {message}"), []))
            .unwrap();
    }
}
