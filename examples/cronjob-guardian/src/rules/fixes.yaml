# The built-in entries of `suggestedFixPatterns`. An eviction, a deadline and a deletion rank above the signals that they send.
- name: oom-killed
  priority: 100
  match: {reason: OOMKilled}
  suggestion: It ran out of memory. Raise resources.limits.memory, or have it work in smaller batches.
- name: oom-signal
  priority: 95
  match: {exitCode: 137}
  suggestion: It was killed with SIGKILL, most often for lack of memory. Check its memory limit and the node's.
- name: sigterm
  priority: 90
  match: {exitCode: 143}
  suggestion: It was told to stop with SIGTERM. Look for a deadline that passed, a drained node or a preemption.
- name: image-pull
  priority: 85
  match: {reason: ImagePullBackOff}
  suggestion: The image cannot be pulled. Check its name and tag, and imagePullSecrets.
- name: crash-loop
  priority: 80
  match: {reason: CrashLoopBackOff}
  suggestion: "It keeps crashing. See why with: kubectl logs -n {{ .Namespace }} job/{{ .JobName }} --previous"
- name: config-error
  priority: 75
  match: {reason: CreateContainerConfigError}
  suggestion: The container cannot be set up. Check that each Secret, ConfigMap and key that it names is in {{ .Namespace }}.
- name: deadline-exceeded
  priority: 97
  match: {reason: DeadlineExceeded}
  suggestion: It outlasted activeDeadlineSeconds. Find what slowed it, or raise that.
- name: backoff-limit
  priority: 65
  match: {reason: BackoffLimitExceeded}
  suggestion: "Every try failed, and no Pod is left to say why. With restartPolicy: Never, failed Pods and their logs stay."
- name: evicted
  priority: 98
  match: {reason: Evicted}
  suggestion: The node evicted its Pod. Request the memory and ephemeral storage that it really uses.
- name: replaced
  priority: 101
  match: {reason: Replaced}
  suggestion: "With concurrencyPolicy: Replace, a run must finish before the next is due. Find what holds it up, or run it less often."
- name: deleted
  priority: 101
  match: {reason: Deleted}
  suggestion: Someone or something deleted the Job while it ran. Run it again if its work is still needed.
- name: scheduling-failed
  priority: 55
  match: {eventPattern: FailedScheduling}
  suggestion: No node could take its Pod. Check its requests, node selector, tolerations and volumes.
- name: app-error-range
  priority: 10
  match: {exitCodeRange: {min: 1, max: 125}}
  suggestion: "The program itself gave up. See why with: kubectl logs -n {{ .Namespace }} job/{{ .JobName }}"
- name: signal-range
  priority: 5
  match: {exitCodeRange: {min: 128, max: 255}}
  suggestion: "Exit code {{ .ExitCode }} points to a signal or a failed start. See: kubectl describe -n {{ .Namespace }} job/{{ .JobName }}"
