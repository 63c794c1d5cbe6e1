use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{KilledOnDrop, command, run};

#[test]
fn it_shows_each_fate_and_writes_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let ran = run(folder.path(), "demo --once");
    assert_eq!((ran.code, ran.stderr.as_str()), (0, ""));
    let fates = ["stored", "refused", "diverted", "reported"];
    let count = |fate| ran.stdout.lines().filter(|line| line.starts_with(&format!("  {fate} "))).count();
    assert_eq!(fates.map(count), [5, 3, 2, 1], "{}", ran.stdout);
    assert!(ran.stdout.contains("SchemaValidationError: amount: "));
    assert!(ran.stdout.contains("2 in orders, 1 in signups, 1 in payments, 2 in readings, 2 in rejected"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn it_stays_up_for_a_client_at_the_address_that_it_prints() {
    let folder = tempfile::tempdir().unwrap();
    let mut demo = command(folder.path(), "demo --listen 127.0.0.1:0 --admin 127.0.0.1:0");
    let mut demo = KilledOnDrop(demo.stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(demo.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let url = lines.find_map(|line| Some(line.split_once("Service URL:")?.1.trim().to_owned())).unwrap();

    let report = run(
        folder.path(),
        &format!("bench {url} --sample small --count 40 --batch 1 --invalid 25% --output json"),
    );
    assert_eq!(report.json(0)["refused"], 10);
    let scan = run(folder.path(), &format!("scan bench-small-avro --pulsar {url} --output json")).json(0);
    assert_eq!([&scan["valid"], &scan["invalid"]], [30, 0]);
}
