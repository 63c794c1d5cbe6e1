//! Messages that can be written in both formats. Lengths, counts and optional fields all vary.

use std::collections::HashMap;
use std::ops::Range;

use fastrand::Rng;
use prost::{Message, Oneof};
use serde::Serialize;
use serde_json::{Value, json};

pub trait Workload: Message + Serialize + Default {
    fn generate(rng: &mut Rng) -> Self;
    fn avro() -> Value;
    /// The first message is this one.
    fn proto() -> String;
}

pub fn record<N: Serialize>(name: &str, fields: impl IntoIterator<Item = (N, Value)>) -> Value {
    let fields: Vec<_> = fields.into_iter().map(|(name, kind)| json!({"name": name, "type": kind})).collect();
    json!({"type": "record", "name": name, "fields": fields})
}

pub fn nullable(kind: impl Serialize) -> Value {
    json!(["null", kind])
}

fn array(items: impl Serialize) -> Value {
    json!({"type": "array", "items": items})
}

fn word(rng: &mut Rng, length: Range<usize>) -> String {
    (0..rng.usize(length)).map(|_| rng.alphanumeric()).collect()
}

fn several<T, C: FromIterator<T>>(rng: &mut Rng, count: Range<usize>, make: impl Fn(&mut Rng) -> T) -> C {
    (0..rng.usize(count)).map(|_| make(rng)).collect()
}

fn maybe<T>(rng: &mut Rng, make: impl Fn(&mut Rng) -> T) -> Option<T> {
    (rng.u8(..4) > 0).then(|| make(rng))
}

fn timestamp(rng: &mut Rng) -> i64 {
    rng.i64(1_700_000_000_000..1_800_000_000_000)
}

/// A scalar's type in both formats.
trait Declared {
    fn avro() -> Value;
    fn proto() -> String;
}

macro_rules! declared {
    ($($rust:ty: $avro:expr, $proto:expr;)*) => {
        $(impl Declared for $rust {
            fn avro() -> Value {
                json!($avro)
            }
            fn proto() -> String {
                $proto.into()
            }
        })*
    };
}

declared! {
    bool: "boolean", "bool";
    i32: "int", "int32";
    i64: "long", "int64";
    f64: "double", "double";
    String: "string", "string";
    Customer: <Self as Workload>::avro(), "Customer";
    Line: <Self as Workload>::avro(), "Line";
    Order: <Self as Workload>::avro(), "Order";
}

impl<T: Declared> Declared for Option<T> {
    fn avro() -> Value {
        nullable(T::avro())
    }
    fn proto() -> String {
        format!("optional {}", T::proto())
    }
}

impl<T: Declared> Declared for Vec<T> {
    fn avro() -> Value {
        array(T::avro())
    }
    fn proto() -> String {
        format!("repeated {}", T::proto())
    }
}

impl<T: Declared> Declared for HashMap<String, T> {
    fn avro() -> Value {
        json!({"type": "map", "values": T::avro()})
    }
    fn proto() -> String {
        format!("map<string, {}>", T::proto())
    }
}

/// A struct, its generator and its two definitions. Fields are numbered from 1.
macro_rules! workload {
    ($name:ident($rng:ident) uses [$($used:ty),*] {
        $($field:ident: $kind:ident$(<$($of:ident),*>)? as ($($prost:tt)*) = $value:expr;)*
    }) => {
        #[derive(Message, Serialize)]
        pub struct $name {
            $(#[prost($($prost)*)] $field: $kind$(<$($of),*>)?,)*
        }

        impl Workload for $name {
            fn generate($rng: &mut Rng) -> Self {
                Self { $($field: $value,)* }
            }
            fn avro() -> Value {
                record(stringify!($name), [$((stringify!($field), <$kind$(<$($of),*>)? as Declared>::avro()),)*])
            }
            fn proto() -> String {
                let fields = [$((<$kind$(<$($of),*>)? as Declared>::proto(), stringify!($field)),)*];
                let fields = fields.iter().zip(1..).map(|((kind, name), number)| format!("{kind} {name} = {number};"));
                let own = format!("message {} {{ {} }}", stringify!($name), fields.collect::<String>());
                [own, $(<$used as Workload>::proto(),)*].concat()
            }
        }
    };
}

workload!(Event(rng) uses [] {
    id: String as (string) = word(rng, 10..17);
    user: String as (string) = word(rng, 5..16);
    action: String as (string) = word(rng, 4..13);
    at: i64 as (int64) = timestamp(rng);
    amount: f64 as (double) = rng.f64() * 500.0;
    count: i32 as (int32) = rng.i32(1..300);
    paid: bool as (bool) = rng.bool();
    coupon: Option<String> as (string, optional) = maybe(rng, |rng| word(rng, 6..11));
});

workload!(Customer(rng) uses [] {
    id: i64 as (int64) = rng.i64(1..50_000_000);
    name: String as (string) = word(rng, 8..24);
    email: String as (string) = word(rng, 14..36);
    street: String as (string) = word(rng, 10..40);
    city: String as (string) = word(rng, 4..15);
    phone: Option<String> as (string, optional) = maybe(rng, |rng| word(rng, 10..14));
});

workload!(Line(rng) uses [] {
    sku: String as (string) = word(rng, 8..13);
    title: String as (string) = word(rng, 6..30);
    quantity: i32 as (int32) = rng.i32(1..20);
    price: f64 as (double) = rng.f64() * 200.0;
    discount: Option<f64> as (double, optional) = maybe(rng, Rng::f64);
});

workload!(Order(rng) uses [Customer, Line] {
    id: String as (string) = word(rng, 20..27);
    placed: i64 as (int64) = timestamp(rng);
    customer: Option<Customer> as (message, optional) = Some(Customer::generate(rng));
    lines: Vec<Line> as (message, repeated) = several(rng, 3..9, Line::generate);
    tags: Vec<String> as (string, repeated) = several(rng, 1..5, |rng| word(rng, 3..12));
    attributes: HashMap<String, String> as (map = "string, string") =
        several(rng, 1..4, |rng| (word(rng, 4..11), word(rng, 3..16)));
    total: f64 as (double) = rng.f64() * 900.0;
    gift: bool as (bool) = rng.bool();
    note: Option<String> as (string, optional) = maybe(rng, |rng| word(rng, 10..90));
});

workload!(Batch(rng) uses [Order] {
    id: String as (string) = word(rng, 20..27);
    orders: Vec<Order> as (message, repeated) = several(rng, 35..50, Order::generate);
    latencies: Vec<i32> as (int32, repeated) = several(rng, 200..400, |rng| rng.i32(1..30_000));
});

workload!(Counters(rng) uses [] {
    counts: HashMap<String, i64> as (map = "string, int64") =
        several(rng, 20..60, |rng| (word(rng, 4..24), rng.i64(0..100_000)));
    labels: HashMap<String, String> as (map = "string, string") =
        several(rng, 5..20, |rng| (word(rng, 4..16), word(rng, 2..30)));
});

workload!(Prose(rng) uses [] {
    title: String as (string) = foreign(rng, 5..20);
    names: Vec<String> as (string, repeated) = several(rng, 4..12, |rng| foreign(rng, 3..12));
    body: String as (string) = foreign(rng, 100..400);
});

workload!(Samples(rng) uses [] {
    times: Vec<i64> as (int64, repeated) = several(rng, 500..1000, timestamp);
    deltas: Vec<i32> as (int32, repeated) = several(rng, 500..1000, |rng| rng.i32(..) >> rng.u32(..32));
    values: Vec<f64> as (double, repeated) = several(rng, 500..1000, Rng::f64);
});

macro_rules! wide {
    ($($text:ident $long:ident $double:ident $int:ident $flag:ident)*) => {
        workload!(Wide(rng) uses [] {$(
            $text: Option<String> as (string, optional) = maybe(rng, |rng| word(rng, 2..20));
            $long: i64 as (int64) = rng.i64(0..i64::MAX) >> rng.u32(20..63);
            $double: Option<f64> as (double, optional) = maybe(rng, Rng::f64);
            $int: i32 as (int32) = rng.i32(0..1000);
            $flag: bool as (bool) = rng.bool();
        )*});
    };
}

wide!(
    a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 b0 b1 b2 b3 b4 b5 b6 b7 b8 b9 c0 c1 c2 c3 c4 c5 c6 c7 c8 c9
    d0 d1 d2 d3 d4 d5 d6 d7 d8 d9 e0 e1 e2 e3 e4 e5 e6 e7 e8 e9 g0 g1 g2 g3 g4 g5 g6 g7 g8 g9
    h0 h1 h2 h3 h4 h5 h6 h7 h8 h9 j0 j1 j2 j3 j4 j5 j6 j7 j8 j9 k0 k1 k2 k3 k4 k5 k6 k7 k8 k9
    m0 m1 m2 m3 m4 m5 m6 m7 m8 m9 n0 n1 n2 n3 n4 n5 n6 n7 n8 n9 p0 p1 p2 p3 p4 p5 p6 p7 p8 p9
);

/// Words in one script: accented Latin, Cyrillic, Han or emoji.
fn foreign(rng: &mut Rng, length: Range<usize>) -> String {
    let script = ['à'..='ö', 'а'..='я', '一'..='龥', '😀'..='🙏'][rng.usize(..4)].clone();
    several(rng, length, |rng| if rng.u8(..5) == 0 { ' ' } else { rng.char(script.clone()) })
}

/// Unions within unions: an expression of up to twelve levels.
#[derive(Message, Serialize)]
pub struct Tree {
    #[prost(oneof = "Node", tags = "1, 2, 3, 4")]
    node: Option<Node>,
}

#[derive(Oneof, Serialize)]
enum Node {
    #[prost(int64, tag = "1")]
    Long(i64),
    #[prost(string, tag = "2")]
    String(String),
    #[prost(double, tag = "3")]
    Double(f64),
    #[prost(message, tag = "4")]
    Call(Call),
}

#[derive(Message, Serialize)]
struct Call {
    #[prost(string)]
    operator: String,
    #[prost(message, repeated)]
    operands: Vec<Tree>,
}

fn tree(rng: &mut Rng, depth: u8) -> Tree {
    let node = match rng.u8(..3) {
        _ if rng.u8(..12) >= depth => {
            let operands = several(rng, 1..3, |rng| tree(rng, depth + 1));
            Node::Call(Call { operator: word(rng, 2..6), operands })
        }
        0 => Node::Long(rng.i64(0..100_000)),
        1 => Node::String(word(rng, 3..16)),
        _ => Node::Double(rng.f64()),
    };
    Tree { node: Some(node) }
}

impl Workload for Tree {
    fn generate(rng: &mut Rng) -> Self {
        tree(rng, 0)
    }
    fn avro() -> Value {
        let call = record("Call", [("operator", json!("string")), ("operands", array("Tree"))]);
        record("Tree", [("node", json!(["null", "long", "string", "double", call]))])
    }
    fn proto() -> String {
        "message Tree { oneof node { int64 long = 1; string string = 2; double double = 3; Call call = 4; } }
         message Call { string operator = 1; repeated Tree operands = 2; }"
            .into()
    }
}
