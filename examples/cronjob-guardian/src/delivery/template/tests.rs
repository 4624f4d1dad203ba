use super::*;

fn render(source: &str, format: Format) -> Result<String, String> {
    let mut notification = Notification::test("c", "2026-03-02T15:04:09.5Z".parse().unwrap());
    notification.message = format!("Größe {MARKER}\"x\"");
    notification.context.last_duration = Some("2h59m".parse().unwrap());
    notification.context.events = vec!["one".into(), "two".into()];
    let template = MessageTemplate::parse("spec.t", Some(source)).map_err(|error| error.to_string())?;
    template.unwrap().render(&notification, format)
}

#[test]
fn fields_and_functions() {
    let cases = [
        (
            "{{ .Key }} {{ .Type }} {{ upper .Severity }} {{ lower \"A\" }} {{ .Resolved }}",
            "test-alert Test INFO a false",
        ),
        ("{{ formatTime .Timestamp \"RFC3339\" }}", "2026-03-02T15:04:09Z"),
        ("{{ formatTime .Timestamp \"2006-01-02T15:04:05Z07:00\" }}", "2026-03-02T15:04:09Z"),
        ("{{ formatTime .Timestamp \"Mon Jan _2 3:04PM MST, é %d\" }}", "Mon Mar  2 3:04PM UTC, é %d"),
        ("{{ .Context.LastDuration }} {{ humanizeDuration .Context.LastDuration }}", "2h59m 2h"),
        (
            "{{ truncate .Message 4 }} {{ .Message | truncate 3 }} {{ truncate .Type 4 }}",
            "Größ... Grö... Test",
        ),
        ("{{ jsonEscape .Message }}", r#""Größe \"x\"""#),
        ("{{ printf \"%.1f\" .Context.SuccessRate }} {{ .Context.ExitCode }}", "0.0 0"),
    ];
    for (source, wanted) in cases {
        assert_eq!(render(source, verbatim).as_deref(), Ok(wanted), "{source}");
    }
}

#[test]
fn whatever_an_action_prints_is_a_value() {
    let bracketed: Format = |pieces| {
        let show = |piece: &Piece<'_>| match piece {
            Piece::Literal(text) => text.to_string(),
            Piece::Value(text) => format!("<{text}>"),
        };
        Ok(pieces.iter().map(show).collect())
    };
    let source = r#"{{define "d"}}{{.}}{{end}}a {{- $m := .Message}}{{$m -}} b
        {{- range .Context.Events}}{{template "d" .}}{{end}}
        {{- if .Resolved}}no{{else}}{{with .CronJob}}{{(.Name)}}{{end}}{{end}}"#;
    assert_eq!(render(source, bracketed).unwrap(), r#"a<Größe "x">b<one><two><example>"#);
}

#[test]
fn a_mistake_is_reported_with_its_line() {
    let cases = [
        ("\n{{ .Context.Log }}", "spec.t: line 2: there is no field .Context.Log (there are "),
        ("{{ with .CronJob }}{{ .Title }}{{ end }}", "spec.t: line 1: there is no field .CronJob.Title"),
        ("{{ if false }}{{ .Timestamp.Format \"15:04\" }}{{ end }}", "for a time, there is formatTime"),
        ("{{ uper .Title }}", "upper"),
        ("{{ truncate .Title }}", "truncate"),
        ("{{ .Key }}\n\n{{ truncate .Title -1 }}", "spec.t: line 3: "),
        ("{{ .Context.Logs }}", "spec.t: its result is empty"),
    ];
    for (source, wanted) in cases {
        let error = render(source, verbatim).unwrap_err();
        assert!(error.contains(wanted), "{error}");
    }
}
