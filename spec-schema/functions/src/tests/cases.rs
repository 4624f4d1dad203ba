//! Edge cases, family by family.

use super::{Fixed, render};

/// Each line is `pipeline => result`, or `pipeline => !part of the error`.
fn check(table: &str) {
    let mut wrong = Vec::new();
    for line in table.trim().lines() {
        let (pipeline, wanted) = line.trim().split_once(" =>").unwrap();
        for prunes in [false, true] {
            let result = render(&format!("{{{{ {pipeline} }}}}"), &Fixed { prunes, ..Fixed::new() });
            let right = match wanted.trim().strip_prefix('!') {
                Some(part) => result.as_ref().is_err_and(|error| error.contains(part)),
                None => result.as_deref() == Ok(wanted.trim()),
            };
            if !right {
                wrong.push(format!("{}, but got {result:?}", line.trim()));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn choice() {
    check(
        r#"
        default 5 0 => 5
        default "x" (list) => x
        default 5 "0" => 0
        ternary "false" 1 2 => 1
        boolTernary "false" 1 2 => 2
        boolTernary .nope 1 2 => 2
        boolTernary "maybe" 1 2 => !must be true or false, not "maybe"
        coalesce .nope "" 0 =>
        getIntOr 0 7 => 0
        getIntOr "3" 7 => 7
        getIntOr 2.9 7 => 2
        lookup "c" "a" 1 =>
        lookup "a" "a" 1 "b" => !the last key has no value
        required "set it" .nope => !"set it"
        required "set it" false => false
    "#,
    );
}

#[test]
fn strings() {
    check(
        r#"
        toUpper .nope =>
        toUpper true => TRUE
        toUpper .spec.regions => !argument 1 (s) must be text, not a list
        contains .spec.regions "eu" => !not a list
        replace "ab" "" "-" => -a-b-
        repeat "a" -1 => !zero or more
        repeat "a" "2" => aa
        repeat "" 9223372036854775807 =>
        split "" "," | len => 0
        split "a,,b" "," | toJson => ["a","","b"]
        split "né" "" => [n é]
        join (list 1 true "x") "-" => 1-true-x
        join "a" "-" => !must be a list
        truncate "日本語のテキスト" 5 => 日本...
        truncate "abcde" 5 => abcde
        truncate "abcde" 3 => abc
        truncateName "日本語" 2 => 日本
        quote "a\"b\n" => "a\"b\n"
        quote .nope => ""
        indent "a\nb" 1 | quote => " a\n b"
        indent 1 80 | quote => " 80"
        camelToKebab "APIKey2Id" => api-key2-id
        slugify "--Ça va?--" => a-va
        repoSlug "https://example.com/a/b.git/" => b
    "#,
    );
}

#[test]
fn regular_expressions() {
    check(
        r#"
        regexMatch "٣" `^\d$` => false
        regexMatch "a_b-c" `^[\w-]{1,253}$` => true
        regexMatch "a.b" `^[\w-.]+$` => true
        regexMatch `\d` `^\\d$` => true
        regexFind "a cat" `\bc\S+` => cat
        regexFind "abc" "x" =>
        regexFindAll "abc" "x" | toJson => []
        regexReplace "a1b22" "(?P<n>[0-9]+)" "<${n}$$>" => a<1$>b<22$>
        regexMatch "a" "(" => !"(" is not a usable pattern: unclosed group
        regexMatch "a" "(a{1000}){1000}" => !size limit
    "#,
    );
}

#[test]
fn math_and_types() {
    check(
        r#"
        add 9007199254740992 1 => 9007199254740993
        add "9223372036854775807" 1 => 9223372036854775808
        sub "-9223372036854775808" 1 => !64 bits
        mul "18446744073709551615" "18446744073709551615" => !64 bits
        mul 1e308 10 => !64 bits
        div 9007199254740993 1 => 9007199254740993
        add 0.5 "1.5" | toJson => 2
        add .nope 1 => 1
        add "one" 1 => !argument 1 (a) must be a number, not "one"
        add "NaN" 1 => !must be a number
        add true 1 => !must be a number
        div 1 0 => !division by zero
        mod 1 .nope => !division by zero
        mod -7 2 => -1
        max 9007199254740992 9007199254740993 => 9007199254740993
        clamp 1 3 2 => !above the high one
        toInt "9007199254740993" => 9007199254740993
        toInt -2.7 => -2
        toInt true => 1
        toInt 1e300 => !64 bits
        toInt "3 pods" => !must be a number
        toBool "OFF" => false
        toBool 2 => true
        toList "" | len => 0
        len .nope => 0
    "#,
    );
}

#[test]
fn collections_and_data() {
    check(
        r#"
        dict "b" 1 "a" 2 "b" 3 | toJson => {"a":2,"b":3}
        dict "a" => !no value
        dict (list) 1 => !argument 1 must be text
        append .nope 1 2 => [1 2]
        asList "[yes, on, true, '1', 9007199254740993]" | toJson => ["yes","on",true,"1",9007199254740993]
        asList "a: 1" | toJson => []
        asList "" | toJson => []
        asMap .nope | toJson => {}
        asList "[a, b" => !cannot be read as YAML or JSON
        listGet .spec.regions 2 =>
        listGet .spec.regions -1 =>
        listHas (list 80) "80" => true
        listHas "eu" "eu" => !must be a list
        uniqBy .nope "a" => []
        uniqBy (list (dict "a" 2) (dict "a" 1) (dict "a" "1") (dict "a" 2)) "a" | toJson => [{"a":2},{"a":1},{"a":"1"}]
        uniqBy (list "a") "a" => !must be a map
        groupBy .nope "a" | toJson => {}
        groupBy (list (dict "a" 1 "b" 1) (dict "b" 2) (dict "a" "1")) "a" | toJson => {"":[{"b":2}],"1":[{"a":1,"b":1},{"a":"1"}]}
        groupBy (list "a") "a" => !must be a map
        mapGet .nope "a" =>
        mapKeys "text" => !must be a map
        toJson .nope => null
        toYaml (dict "a" "yes" "b" "0123") | quote => "a: \"yes\"\nb: \"0123\""
        fromBase64 "c2hv\ncA==" => shop
        fromBase64 "%%%" => !not standard base64
        fromBase64 "/w==" => !not UTF-8
        sha256sum "abc" => ba7816bf
    "#,
    );
}

#[test]
fn quantities() {
    check(
        r#"
        parseQuantity "1.5Gi" => 1610612736
        parseQuantity "1e3" => 1000
        parseQuantity "1E" => 1000000000000000000
        parseQuantity "-.5" => -0.5
        parseQuantity .nope => 0
        gt (parseQuantity "2") 1.5 => true
        lt (parseQuantity "250m") 1 => true
        parseQuantity "1" | eq 1.0 => true
        le (parseQuantity "1500m") (parseQuantity "1") => false
        ge (mul (parseQuantity "500m") 4) 1.5 => true
        gt .spec.replicas 1.5 => !cannot compare
        parseQuantity "1GB" => !must be a quantity
        parseQuantity "1.2.3" => !must be a quantity
        parseQuantity "1e999999999" => !must be a quantity
        formatQuantity (mul 0.1 3) => 300m
        formatQuantity 2000000000 => 2G
        formatQuantity 1536 => 1536
        sumQuantity "100m" "0.2" => 300m
        sumQuantity "500m" "500m" => 1
        sumQuantity "" "1024Mi" => 1Gi
        sumQuantity "1Ki" "1m" => 1024001m
        sumQuantity "0.1n" 0 => 1n
        subtractQuantity "1Gi" "1Gi" => 0
        subtractQuantity "1Gi" "3Gi" => -2Gi
    "#,
    );
}

#[test]
fn versions() {
    check(
        r#"
        semverValid "1.2" => true
        semverValid "1.2.3.4" => false
        semverValid "" => false
        semverMajor "latest" => !must be a version
        semverCompare "1.0.0-rc.1" "v1" => -1
        semverCompare "1.0.0+a" "1.0.0+b" => 0
        semverCompare .nope "1.0.0" => 0
        semverConstraint "1.2.4" "1.2.3" => false
        semverConstraint "1.9.0" "^1.2" => true
        semverConstraint "1.3.0" "~1.2.3" => false
        semverConstraint "1.3.0" "1.x" => true
        semverConstraint "1.3.0" "*" => true
        semverConstraint "1.3.0" ">= v1.2 < 2" => true
        semverConstraint "1.4.9" "1.2 - 1.4" => true
        semverConstraint "2.1.0" "<1 || >=2, !=2.1.0" => false
        semverConstraint "2.2.0" "<1 || >=2, !=2.1.0" => true
        semverConstraint "v1.29.3-gke.1" ">=1.28" => false
        semverConstraint "v1.29.3-gke.1" ">=1.28-0" => true
        semverConstraint "1.0.0" "newer" => !must be a range
        semverConstraint "1.0.0" "" => !must be a range
        semverBump "1.2.3-rc.1" "patch" => 1.2.3
        semverBump "1.2.3" "build" => !major, minor or patch
    "#,
    );
}

#[test]
fn network_and_checks() {
    check(
        r#"
        cidrContains "fd00::/8" "fd12::1" => true
        cidrContains "10.0.0.0/8" "::ffff:10.1.2.3" => true
        cidrContains "10.0.0.0/8" .nope => false
        cidrContains "10.0.0.0" "10.0.0.1" => !must be a network
        ipIsPrivate "172.32.0.1" => false
        ipIsPrivate "fd00::1" => true
        isValidEmail "Ops <ops@example.com>" => false
        isValidEmail "a..b@example.com" => false
        isValidURL "https://user@[2001:db8::1]:8443/a?b#c" => true
        isValidURL "ftp://example.com" => false
        isValidURL "https://" => false
        isValidGitRepository "https://example.com/acme/shop" => true
        isValidGitRepository "--upload-pack=x@y:z" => false
        isValidImageRef "localhost:5000/a/b_c:v1.0" => true
        isValidImageRef (concat "a@sha256:" (repeat "0" 64)) => true
        isValidImageRef "Nginx" => false
        isValidImageRef "nginx:" => false
        isValidJSON "[1]" => true
        isValidPort 0 => false
        isValidPort "65536" => false
        isDNS1123Subdomain "a-1.b" => true
        isDNS1123Subdomain "a\n" => false
        isValidLabelKey "Example.com/a" => false
        isValidAnnotationKey "Example.com/a" => true
        isValidLabelValue "" => true
        isValidLabelValue (repeat "a" 64) => false
    "#,
    );
}

#[test]
fn time() {
    check(
        r#"
        timeSince "2026-03-04T11:29:00+01:00" => 60
        timeSince .nope => 0
        timeSince "yesterday" => !must be a time
        timeAgo "2026-03-01T00:00:00Z" => 3d ago
        timeAgo "2027-01-01T00:00:00Z" => 0s ago
        timeUntil "2026-03-04T10:30:00.2Z" => 1s
        timeUntil "2020-01-01T00:00:00Z" => 0s
        isExpired .nope "1h" => false
        isExpired .metadata.creationTimestamp "1d" => false
        isExpired .metadata.creationTimestamp "soon" => !must be a duration
        timeInWindow "10:30" "10:31" => true
        timeInWindow "09:00" "10:30" => false
        timeInWindow "22:00" "11:00" => true
        timeInWindow "9am" "11:00" => !time of day
        timeFormat now "2006-01-02T15:04:05Z07:00" => 2026-03-04T10:30:00Z
        timeFormat now "Monday, January _2 06 3:4PM MST (Month)" => Wednesday, March  4 26 10:30AM UTC (Month)
        timeFormat now "2006.01.02 002 x_2006" => 2026.03.04 063 x_2026
        timeFormat "2026-03-04T10:30:00.25-03:30" "05.000 05.999 -0700 Z07:00" => 00.250 00.25 -0330 -03:30
        durationSeconds "1w" => 604800
        durationAdd "1h" "-90m" => -30m0s
        durationAdd "1ms" "500us" => 1.5ms
        durationAdd "10s" "250ms" => 10.25s
        durationValid "" => false
    "#,
    );
}

#[test]
fn cron() {
    check(
        r#"
        cronMinute "" => *
        cronMinute "1 2 3" => !five fields
        cronField "@daily" 5 => !from 0 to 4
        cronNormalize " 1  2 * *  * " => 1 2 * * *
        cronNormalize "nightly" => !not a cron schedule
        cronFromAny (cronToMap "1 2 3 4 5") => 1 2 3 4 5
        cronFromMap (dict "hours" 3) => !"hours" is not one of minute
        cronValid "@weekly" => true
        cronValid "" => false
        nextCron "30 10 * * *" => 2026-03-05T10:30:00Z
        nextCron .nope =>
        nextCron "99 * * * *" => !not a valid minute
    "#,
    );
}

#[test]
fn objects() {
    check(
        r#"
        get . "spec" "regions" 1 => us
        get . "spec" "image" "deeper" =>
        get .nope "a" "b" =>
        status .nope | toJson => {}
        resourceExists .nope => false
        resourceExists (dict) => false
        resourceExists . => true
        resourceExists .cross.node => true
        resourceExists (dict "found" false "name" "db") => false
        ready .nope => false
        ready .children.secret => false
        ready (dict "apiVersion" "example.com/v1" "kind" "Website") => false
        ready (dict "apiVersion" "example.com/v1" "kind" "Other") => true
        ready (dict "found" false "apiVersion" "v1" "kind" "Secret") => false
        isSynced .children.secret => false
        allReplicasReady .children.secret => false
        allReplicasReady (dict "kind" "Deployment" "spec" (dict "replicas" 0)) => true
        readyReplicas .children.secret => 0
        readyReplicas "shop" => !must be a map, not "shop"
        getLabelInt . "team" => !"web" where an integer belongs
        labelMatches . "team" "web" "tier" "" => false
        getStatus . "conditions" =>
        hasStatus (dict "status" (dict "count" 0)) "count" => true
        containerImage .children.deployment 1 =>
        containerImage (dict "spec" (dict "containers" (list (dict "image" "a")))) 0 => a
        hpaAtMax .nope => false
        hpaAtMax (dict "spec" (dict "maxReplicas" 2) "status" (dict "currentReplicas" 2)) => true
        endpointsReady (asMap "endpoints: [{addresses: [a], conditions: {ready: false}}]") => false
        endpointsReady (asMap "subsets: [{addresses: [{ip: a}]}]") => true
        endpointsReady (dict "kind" "Service") => !pass its EndpointSlice
    "#,
    );
}

/// `helm template` gives these results too.
#[test]
fn sprig_as_in_helm() {
    check(
        r#"
        merge (dict "d" nil "f" (dict "x" 1) "g" 1) (dict "d" 1 "f" (dict "x" 2 "y" 2) "g" (dict "x" 1)) => map[d:1 f:map[x:1 y:2] g:1]
        mergeOverwrite (dict "a" true "e" (list 1) "i" (dict "x" 1)) (dict "a" false "e" (list) "i" (dict)) => map[a:false e:[] i:map[x:1]]
        dig "a" "b" "d" (dict "a" (dict "b" false)) => false
        pluck "a" (dict "a" nil) (dict "b" 1) (dict "a" 2) | toJson => [null,2]
        pick (dict "a" nil "b" 1) "a" "c" | toJson => {"a":null}
        hasKey (dict "a" nil) "a" => true
        uniq (list 1 "1" 1 (list 1) (list 1)) | toJson => [1,"1",[1]]
        sortAlpha (list 10 9 "B" "a" nil true) => [10 9 B a true]
        compact (list 0 "" false nil (list) 1 "a") => [1 a]
        first (list) | toJson => null
        initial (list 1) => []
        without (list 1 "1" 2) 1 | toJson => ["1",2]
        has "1" (list 1) => false
        trunc -3 "hello" => llo
        trunc -9 "hello" => hello
        splitList "," "" | toJson => [""]
        splitList "" "ab" => [a b]
        fromYaml "" | toJson => {}
        title "hello wORLD-x a_b c'd 1a" => Hello WORLD-X A_b C'D 1a
        substr 1 -1 "hello" => ello
        substr -1 2 "hello" => he
        substr 1 99 "hello" => ello
        until -2 => [0 -1]
        ceil -1.5 => -1
        regexReplaceAll "a(x*)b" "-ab-axxb-" "${1}W" => -W-xxW-
    "#,
    );
}

#[test]
fn sprig_unlike_in_helm() {
    check(
        r#"
        merge (dict "a" false "b" 0 "c" "") (dict "a" true "b" 1 "c" "c") | toJson => {"a":false,"b":0,"c":""}
        mergeOverwrite (dict "a" true) (dict "a" .nope) .nope => map[a:true]
        $a := dict "x" 1 }}{{ $_ := merge $a (dict "y" 2) }}{{ $a => map[x:1]
        merge .spec.env .spec.regions => !argument 2 must be a map, not a list
        dig "a" "b" "d" (dict "a" (dict "b" nil)) => d
        dig "a" "b" "d" .nope => d
        dig "image" "b" "d" .spec => !key 2 leads into a value that is not a map
        dig "a" "d" "text" => !argument 3 must be a map
        trunc 2 "日本語" => 日本
        substr 4 2 "hello" =>
        int "many" => !must be a number
        b64dec "YQ" => !not standard base64
        fromJson "a: 1" => !cannot be read as JSON
        fromJson "[1]" => [1]
        fromJson .nope | toJson => {}
        fail "no" => !"no"
    "#,
    );
}

#[test]
fn the_references_of_a_pod_spec() {
    let spec = "{imagePullSecrets: [{name: pull}], \
        containers: [{name: c, env: [{valueFrom: {configMapKeyRef: {name: e}}}, {valueFrom: {secretKeyRef: {name: E}}}]}], \
        initContainers: [{envFrom: [{configMapRef: {name: d}}, {secretRef: {name: D}}, {configMapRef: {name: e}}]}], \
        volumes: [{configMap: {name: b}}, {secret: {secretName: B}}, \
        {projected: {sources: [{configMap: {name: a}}, {secret: {name: A}}]}}]}";
    let workload = format!("{{template: {{spec: {spec}}}}}");
    for spec in [spec, &workload, &format!("{{jobTemplate: {{spec: {workload}}}}}")] {
        check(&format!("podConfigMaps (asMap `spec: {spec}`) => [a b d e]"));
        check(&format!("podSecrets (asMap `spec: {spec}`) => [A B D E]"));
    }
}

#[test]
fn enriched_objects() {
    check(
        r#"
        podByOrdinal .children.statefulset 2 | toJson => null
        podContainerState .children.statefulset 0 "db" =>
        hasCrashingPod (asMap "_pods: [{restartCount: 2}]") => false
        podContainerReasons (asMap "_pods: [{containers: [{reason: A}, {reason: ''}]}, {containers: [{reason: A}]}]") => A
        jobFirstExitCode (asMap "_pods: [{exitCode: -1}, {exitCode: 0}]") => 0
        jobFirstExitCode .children.deployment => -1
        jobActivePodNames (asMap "_pods: [{name: a, phase: Pending}, {name: b, phase: Failed}]") => a
        hasEndpoints (asMap "_endpoints: [{ip: a, ready: false}]") => false
        serviceEndpoints (asMap "_endpoints: [{ip: 'fd00::1', port: 80}, {ip: 10.0.0.1}]") => [fd00::1]:80, 10.0.0.1
        cronJobLastJobSucceeded (dict "_lastJob" .children.job) => true
        pvcVolumeMode (asMap "status: {phase: Pending}") => Unbound
        pvcVolumeMode (asMap "status: {phase: Bound}") =>
    "#,
    );
}
