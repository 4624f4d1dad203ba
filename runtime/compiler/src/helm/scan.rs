//! Finds out what a chart can make, from the text of its templates. Rendering it would show only what one set of
//! values turns on, and would need `helm`.

use std::sync::{Arc, LazyLock};

use orkestra_core::chart::{HOOK, is_test_hook};
use orkestra_core::schema::{self, TypeRef};
use orkestra_katalog::model::ChartFiles;
use regex::{Captures, Regex};

/// Helm writes these kinds in this order, and then all others by name.
const INSTALL_ORDER: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy \
    PodDisruptionBudget ServiceAccount Secret ConfigMap StorageClass PersistentVolume PersistentVolumeClaim \
    CustomResourceDefinition ClusterRole ClusterRoleBinding Role RoleBinding Service DaemonSet Pod \
    ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass \
    Ingress APIService MutatingWebhookConfiguration ValidatingWebhookConfiguration";

/// The functions that can give another result each time. `tpl` may call any function.
const UNSTABLE: &str = "randAlpha randAlphaNum randAscii randBytes randInt randNumeric shuffle uuidv4 now ago \
    bcrypt htpasswd encryptAES genCA genCAWithKey genPrivateKey genSelfSignedCert genSelfSignedCertWithKey \
    genSignedCert genSignedCertWithKey tpl";

/// A time that differs from the present in every field. Two runs may well fall into the same second.
const ANOTHER_TIME: &str = "(dateModify `9613h1m1s` now)";

static ACTION: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"(?s)\{\{.*?\}\}").ok());
/// Within an action: a string, a comment, a field or a variable, or else the name of a function.
static TOKEN: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?s)"(?:[^"\\]|\\.)*"|`[^`]*`|/\*.*?\*/|[.$]\w+|([A-Za-z]\w*)"#).ok());

/// What the templates of a chart and its subcharts say.
#[derive(Default)]
pub(crate) struct Contents {
    /// The kinds of the objects that are not hooks.
    pub kinds: Vec<TypeRef>,
    /// The files with an object whose kind cannot be read from the text.
    pub unclear: Vec<String>,
    /// The files with a hook other than a test.
    pub hooks: Vec<String>,
}

pub(crate) fn contents(files: &ChartFiles) -> Contents {
    let mut contents = Contents::default();
    for (path, text) in files.texts_under("templates").filter(|(path, _)| !path.ends_with("NOTES.txt")) {
        for document in documents(text) {
            match hook_of(&document) {
                Some((hook, _)) if is_test_hook(hook) => continue,
                Some((_, is_certain)) => {
                    contents.hooks.push(path.to_owned());
                    if is_certain {
                        continue;
                    }
                }
                None => {}
            }
            let versions: Vec<_> = values_of("apiVersion", &document).flatten().collect();
            for kind in values_of("kind", &document).filter(|kind| *kind != Some("List")) {
                match kind.and_then(|kind| type_of(kind, &versions)) {
                    Some(type_ref) => contents.kinds.push(type_ref),
                    None => contents.unclear.push(path.to_owned()),
                }
            }
        }
    }
    contents.unclear.dedup();
    contents.hooks.dedup();
    contents
}

/// A key to sort kinds by.
pub(crate) fn install_order(kind: &str) -> (usize, String) {
    (INSTALL_ORDER.split(' ').position(|known| known == kind).unwrap_or(usize::MAX), kind.to_owned())
}

/// The lines of each document. The items of a `List` are documents too, and lose their indentation.
fn documents(text: &str) -> Vec<Vec<&str>> {
    let (mut documents, mut current) = (Vec::new(), Vec::new());
    let (mut is_in_items, mut dash) = (false, None);
    for line in text.lines() {
        let indentation = line.len() - line.trim_start().len();
        let starts_item = is_in_items
            && line.trim_start().starts_with("- ")
            && *dash.get_or_insert(indentation) == indentation;
        let starts_document =
            line.starts_with("---") || (line.starts_with("{{") && line.contains("define \""));
        if starts_item || starts_document {
            documents.push(std::mem::take(&mut current));
        }
        if starts_document || line.starts_with("items:") {
            (is_in_items, dash) = (!starts_document, None);
        }
        current.push(
            dash.filter(|dash| indentation >= *dash).and_then(|dash| line.get(dash + 2..)).unwrap_or(line),
        );
    }
    documents.push(current);
    documents
}

/// Each value of a top-level key, which branches of an `if` may repeat. `None` stands for one that is computed.
fn values_of<'a>(key: &'a str, lines: &'a [&'a str]) -> impl Iterator<Item = Option<&'a str>> {
    lines.iter().filter_map(move |line| line.strip_prefix(key)?.strip_prefix(':')).map(|value| {
        let word = value.split_whitespace().next()?.trim_matches(['"', '\'']);
        word.chars().all(|letter| letter.is_ascii_alphanumeric() || "./-".contains(letter)).then_some(word)
    })
}

/// The events of a document's hook annotation, and whether it is a hook whatever the values are.
fn hook_of<'a>(lines: &[&'a str]) -> Option<(&'a str, bool)> {
    let mut open_blocks = 0;
    for line in lines.iter().skip_while(|line| !line.starts_with("metadata:")) {
        let key = line.trim_start().trim_start_matches(['"', '\'']).strip_prefix(HOOK);
        if let Some(events) = key.and_then(|rest| rest.trim_start_matches(['"', '\'']).strip_prefix(':')) {
            return Some((events.trim().trim_matches(['"', '\'']), open_blocks <= 0));
        }
        for name in names_in(line) {
            open_blocks += i32::from(["if", "with", "range"].contains(&name)) - i32::from(name == "end");
        }
    }
    None
}

/// The type of a kind with one of these versions. A chart often has branches for old versions of Kubernetes,
/// or computes the version, and then a built-in kind is taken at the version that is preferred today.
fn type_of(kind: &str, versions: &[&str]) -> Option<TypeRef> {
    let written: Vec<_> = versions.iter().map(|version| TypeRef::new(*version, kind)).collect();
    let served: Vec<_> =
        written.iter().filter(|type_ref| schema::built_in(type_ref).is_some()).cloned().collect();
    let preferred =
        schema::built_in_named(kind).map(|kind| kind.type_ref.clone()).filter(|it| it.kind == kind);
    let is_custom = |type_ref: &&TypeRef| {
        preferred
            .as_ref()
            .is_none_or(|preferred| type_ref.group().contains('.') && type_ref.group() != preferred.group())
    };
    // Of several versions of a custom kind, the latest is usually stable, and so the shortest.
    let custom = written
        .iter()
        .filter(is_custom)
        .min_by_key(|type_ref| (!type_ref.group().contains('.'), type_ref.api_version.len()));
    let served = served.into_iter().max_by_key(|type_ref| Some(type_ref) == preferred.as_ref());
    served.or(custom.cloned()).or(preferred)
}

/// The functions and keywords in the actions of a text.
fn names_in(text: &str) -> impl Iterator<Item = &str> {
    let actions = ACTION.iter().flat_map(move |action| action.find_iter(text));
    let tokens =
        actions.flat_map(|action| TOKEN.iter().flat_map(move |token| token.captures_iter(action.as_str())));
    tokens.filter_map(|token| Some(token.get(1)?.as_str()))
}

pub(crate) fn calls_tpl(files: &ChartFiles) -> bool {
    files.texts_under("templates").any(|(_, text)| names_in(text).any(|name| name == "tpl"))
}

/// The chart as it is to be rendered a second time, if its output can vary: with another time for `now`.
pub(crate) fn for_second_run(files: &ChartFiles) -> Option<ChartFiles> {
    let is_unstable = |name: &str| UNSTABLE.split(' ').any(|unstable| unstable == name);
    files.texts_under("templates").find(|(_, text)| names_in(text).any(is_unstable))?;
    let (action, token) = (ACTION.as_ref()?, TOKEN.as_ref()?);
    let mut changed = files.clone();
    // `tpl` may find templates in the default values.
    let texts = files.texts_under("templates").chain(files.texts_under("values.yaml"));
    for (path, text) in texts.filter(|(_, text)| names_in(text).any(|name| name == "now")) {
        let in_token =
            |found: &Captures<'_>| if &found[0] == "now" { ANOTHER_TIME } else { &found[0] }.to_owned();
        let text = action
            .replace_all(text, |found: &Captures<'_>| token.replace_all(&found[0], in_token).into_owned());
        Arc::make_mut(&mut changed.0).insert(path.to_owned(), text.into_owned().into_bytes());
    }
    Some(changed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chart(files: &[(&str, &str)]) -> ChartFiles {
        ChartFiles(Arc::new(files.iter().map(|(path, text)| ((*path).into(), (*text).into())).collect()))
    }

    #[test]
    fn kinds_are_found_behind_conditions_computed_versions_and_lists() {
        let found = contents(&chart(&[
            ("charts/db/templates/a.yaml", "apiVersion: {{ include \"v\" . }}\nkind: \"StatefulSet\" # b\n"),
            ("files/templates/a.yaml", "apiVersion: v1\nkind: Node"),
            (
                "templates/b.yaml",
                "{{ if .a }}\napiVersion: extensions/v1beta1\n{{ end }}\nkind: Ingress\n  kind: Node",
            ),
            (
                "templates/c.yaml",
                "apiVersion: v1\nkind: List\nitems:\n  - apiVersion: v1\n    kind: Secret\n    a:\n    - kind: Node",
            ),
            (
                "templates/d.yaml",
                "apiVersion: serving.knative.dev/v1\nkind: Service\n---\nkind: {{ .Values.kind }}",
            ),
            (
                "templates/e.yaml",
                "apiVersion: v1\nkind: Pod\nmetadata:\n  annotations:\n    \"helm.sh/hook\": test",
            ),
            ("templates/f.yaml", "kind: Pod\nmetadata:\n  annotations:\n    helm.sh/hook: pre-install"),
            (
                "templates/g.yaml",
                "kind: Job\nmetadata:\n  {{- if .a }}\n  annotations:\n    helm.sh/hook: pre-install",
            ),
        ]));
        let kinds: Vec<_> =
            found.kinds.iter().map(|kind| format!("{} {}", kind.api_version, kind.kind)).collect();
        assert_eq!(
            kinds.join(", "),
            "apps/v1 StatefulSet, networking.k8s.io/v1 Ingress, v1 Secret, serving.knative.dev/v1 Service, batch/v1 Job"
        );
        assert_eq!(found.unclear, ["templates/d.yaml"]);
        assert_eq!(found.hooks, ["templates/f.yaml", "templates/g.yaml"]);
    }

    #[test]
    fn only_calls_count_as_unstable_and_only_calls_of_now_change() {
        let second = |text| {
            for_second_run(&chart(&[("templates/a", text)])).map(|files| files.0["templates/a"].clone())
        };
        assert_eq!(second(r#"now {{ .Values.now }} {{ $tpl := "now" }} {{/* now */}}"#), None);
        let expected = format!("now {{{{-{ANOTHER_TIME} | date \"now\" }}}}");
        assert_eq!(second(r#"now {{-now | date "now" }}"#), Some(expected.into_bytes()));
    }
}
