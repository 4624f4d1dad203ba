//! What holds for every template.

use fastrand::Rng;
use orkestra_template::{Error, Step, Template};
use serde_json::{Value, json};

use crate::generate::pick;
use crate::{Notes, data, generate, parse};

/// Keeps what lies under one of `paths`, and what is on the way to one.
fn prune(value: &Value, paths: &[&[Step]]) -> Value {
    if paths.iter().any(|path| path.is_empty()) {
        return value.clone();
    }
    let keep = |step: Step, child: &Value| {
        let leads_here = |path: &&&[Step]| path[0] == Step::Each || path[0] == step;
        let rest: Vec<_> = paths.iter().filter(leads_here).map(|path| &path[1..]).collect();
        (!rest.is_empty()).then(|| prune(child, &rest))
    };
    match value {
        Value::Array(items) => items.iter().filter_map(|item| keep(Step::Each, item)).collect(),
        Value::Object(map) => {
            map.iter().filter_map(|(key, item)| Some((key, keep(Step::Key(key.clone()), item)?))).collect()
        }
        scalar => scalar.clone(),
    }
}

#[test]
fn pruning_to_the_reads_changes_no_result() {
    let mut rng = Rng::with_seed(1);
    let mut telling = 0;
    for _ in 0..2000 {
        let template = parse(&generate::template(&mut rng));
        let reads = template.reads();
        let paths: Vec<_> = reads.iter().map(|read| read.path.as_slice()).collect();
        for _ in 0..3 {
            let data = generate::value(&mut rng, 4);
            let pruned = prune(&data, &paths);
            let result = template.evaluate(&data, &Notes);
            assert_eq!(template.evaluate(&pruned, &Notes), result, "{} on {data}", template.source());
            telling += usize::from(result.is_ok() && pruned != data);
        }
    }
    assert!(telling > 1000, "only {telling} cases both rendered and lost some data");
}

/// Runs everything on `source`, and checks that each span can be cut out of it.
fn exercise(source: &str) -> Result<Value, Error> {
    let template = Template::parse(source, &Notes)?;
    assert!(template.reads().into_iter().all(|read| source.get(read.span).is_some()), "{source}");
    assert!(template.calls().into_iter().all(|call| source.get(call.span).is_some()), "{source}");
    template.evaluate(&data(), &Notes)
}

#[test]
fn no_source_panics() {
    let pieces: Vec<_> = concat!(
        r#"{{ }} {{- -}} /* */ ( ) | , := = . .spec .args $ $x " ' ` \ "é" '\x - + 0 1 0x 1e _ é 世 [ "#,
        "if else end range with define template block break nil index slice printf len eq lt and list",
    )
    .split(' ')
    .chain([" "; 20])
    .collect();
    let mut rng = Rng::with_seed(2);
    for round in 0..20_000 {
        let noise: String = (0..rng.u8(..8)).map(|_| pick(&mut rng, &pieces)).collect();
        let mut source = if round % 10 == 0 { generate::template(&mut rng) } else { "{{}}".into() };
        source.insert_str(if round % 10 == 0 { rng.usize(..source.len()) } else { 2 }, &noise);
        if let Err(error) = exercise(&source) {
            assert!(source.get(error.span).is_some(), "{source}");
        }
    }
}

#[test]
fn no_format_fails() {
    let alphabet: Vec<_> = "%%%%%%%#0+- .*[]12vsdqxXcUefgtTbo世".chars().collect();
    let values = [
        json!(-7),
        json!(0),
        json!(0.0),
        json!(-1e300),
        json!("é\n"),
        json!([null, {"a": true}]),
        json!(null),
    ];
    let template = parse("{{ printf .format .a .b }}");
    let mut rng = Rng::with_seed(3);
    for _ in 0..20_000 {
        let format: String = (0..rng.u8(..8)).filter_map(|_| rng.choice(&alphabet)).collect();
        let data = json!({"format": format, "a": rng.choice(&values), "b": rng.choice(&values)});
        assert!(template.render(&data, &Notes).is_ok(), "{data}");
    }
}
