//! `lifecycle` and `policy`: what warns, what is an error, and what cannot be installed.

use orkestra_tests::*;

fn project(komposer: &str, lifecycle: &str) -> Project {
    let katalog = format!(
        "metadata: {{name: web, author: a, version: v1.2.0}}\nlifecycle: {lifecycle}\nspec: {{crds: {{app: {{apiTypes: {{kind: ConfigMap}}}}}}}}"
    );
    let outer = format!("imports: {{files: [inner.yaml]}}\n{komposer}");
    Project::with(&[
        ("komposer.yaml", &outer),
        ("inner.yaml", "imports: {files: [web.yaml]}"),
        ("web.yaml", &katalog),
    ])
}

#[test]
fn a_policy_sets_the_least_maturity_at_any_depth() {
    let policy = "policy: {lifecycle: {minMaturity: beta}}";
    project(policy, "{maturity: alpha}").fail("validate", &["`web` is alpha, and the policy demands beta"]);
    project(policy, "{maturity: deprecated}").fail("validate", &["`web` is deprecated, and the policy"]);
    project(policy, "{maturity: beta}").succeed("validate --strict");
    project(policy, "{}")
        .fail("validate --strict", &["warning[lifecycle]: `web` has no `lifecycle.maturity`"]);
    project("", "{maturity: beta}").fail("validate --strict", &["warning[lifecycle]: `web` is beta"]);

    let katalog = format!("{policy}\nspec: {{crds: {{app: {{imports: [{{motif: m.yaml}}]}}}}}}");
    let motif = "{kind: Motif, metadata: {name: m}, lifecycle: {maturity: alpha}}";
    Project::with(&[("katalog.yaml", &katalog), ("m.yaml", motif)]).fail("validate", &["`m` is alpha"]);
}

#[test]
fn a_deprecation_in_force_is_not_installed_unless_it_is_accepted() {
    let accept = |pattern: &str| format!("lifecycle: {{accept: {{patterns: [{pattern}]}}}}");
    for (komposer, more, is_installed) in [
        (String::new(), "", false),
        (String::new(), "timeline: {from: 2001-01-01}", false),
        (String::new(), "timeline: {from: 2999-01-01}", true),
        (String::new(), "timeline: {to: 2999-01-01}, accept: {beforeEol: true}", true),
        (String::new(), "timeline: {to: 2001-01-01}, accept: {beforeEol: true}", false),
        (String::new(), "timeline: {to: 2001-01-01}, accept: {beforeEol: true, eol: true}", true),
        (accept("{name: web, author: a, version: ^1.1}"), "", true),
        (accept("{name: web, version: ^2}"), "", false),
        (accept("{name: web, author: b}"), "", false),
    ] {
        let project =
            project(&komposer, &format!("{{deprecation: {{message: Use v2., migratedTo: v2, {more}}}}}"));
        project.succeed("validate");
        match is_installed {
            true => drop(project.succeed("generate values")),
            false => project.fail("generate values", &["error: web.yaml:2:", "Use v2.\nhelp: move to v2"]),
        }
    }
}

#[test]
fn malformed_days_and_ranges_are_errors() {
    for (lifecycle, why) in [
        ("{deprecation: {message: m, timeline: {from: 2030-02-30}}}", "this is not a day"),
        ("{deprecation: {message: m, timeline: {from: 2030-02-02, to: 2030-02-01}}}", "`to` must be later"),
        ("{compatibility: {kubernetes: new}}", "not a range of versions"),
    ] {
        project("", lifecycle).fail("validate", &[why]);
    }
}
