// What the runtime answers under /katalog.

export type State = "failing" | "waiting" | "gated" | "pending" | "ready";
export type Counts = Partial<Record<State, number>>;

export interface Rollout {
  revision: string;
  pending: number;
  updating: number;
  failed: number;
  updated: number;
  skipped: number;
  awaitedCrs: string[];
}

export interface HeldDeletions {
  counted: boolean;
  crCount: number;
  objectCount: number;
  crs: { cr: string; objectCount: number; objects: string[] }[];
  uncountedCrCount: number;
  uncountedCrs: string[];
  howToApprove: string;
}

export interface Duplicate {
  cr: string;
  lastSeen: string;
  instance: string | null;
  remedy: string;
}

export interface BacklogTotals {
  pending: number;
  oldestPendingSeconds: number;
  setAsideCount: number;
  gapCrCount: number;
  undeliveredCrCount: number;
  undeliveredCrs: { cr: string; setAsideCount: number; hasGap: boolean }[];
}

export interface SetAside {
  subscription: string;
  id: string;
  summary: string;
  time: string;
  error: string | null;
}

export interface Backlog {
  pending: number;
  oldestPendingSeconds: number;
  setAside: SetAside[];
  hasGap: boolean;
  replayCommand: string;
  dismissCommand: string;
}

export interface Operator {
  name: string;
  label: string;
  kind: string;
  /** Null until the kind is found. */
  group: string | null;
  children: string[];
  counts: Counts;
  obstacles: string[];
  heldDeletions: HeldDeletions | null;
  /** Null unless it has `runtime.rollout`. */
  rollout: Rollout | null;
  /** Null unless it reads `pending`. */
  backlog: BacklogTotals | null;
  /** Null if the entry's `endpoints` turn it off. */
  health: {
    state: string;
    totalReconciles: number;
    consecutiveFails: number;
    duplicate: Duplicate | null;
  } | null;
  metrics: { queueDepth: number; workers: number; errorRatePercent: number; reconcileDurationP95Ms: number };
  busy: number;
}

export interface Link {
  from: number | null;
  to: number;
  cause: { type: "events" | "cross" | "watch" | "child" | "dependsOn" };
  label: string;
  heard: number | null;
}

export interface Overview {
  version: string;
  instance: string;
  selector: string | null;
  isKonductor: boolean;
  election: { lease: string; leader: string | null; obstacle: string | null } | null;
  reloadError: string | null;
  /** Why the API server cannot be reached. */
  outage: string | null;
  /** Whether a watch is interrupted. */
  isBehind: boolean;
  operators: Operator[];
  links: Link[];
}

export interface Reference {
  apiVersion?: string;
  kind?: string;
  namespace?: string;
  name?: string;
}

export interface ReconcileReason {
  cause: string;
  object?: Reference | null;
  change?: string;
  event?: { type: string; reason: string; message: string; operator: string | null };
}

export interface Reconcile {
  operator: string;
  number: number;
  time: string;
  milliseconds: number;
  cr: string;
  wokenBy: ReconcileReason[];
  state: string;
  message: string | null;
  changes: { verb: string; object: string }[];
  moreChanges: number;
  statusChanges: string[];
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
}

export interface Summary {
  operator: string;
  name: string;
  namespace: string;
  uid: string;
  generation: number;
  deleting: boolean;
  state: State;
  error: string | null;
  failedAt: string | null;
  ready: Condition | null;
}

export interface Listing {
  matching: number;
  page: number;
  pageSize: number;
  items: Summary[];
}

export interface Cr extends Summary {
  status: Record<string, unknown> | null;
  children: (Reference & { state: string; message: string | null })[];
  passes: Reconcile[];
  backlog: Backlog | null;
}

export interface KubeEvent {
  uid: string;
  type: string;
  reason: string;
  message: string;
  count: number;
  time: string;
  regarding?: Reference;
  subscription?: string;
  /** The observed Events that an emitted one was rendered from. */
  causes?: { reason: string; regarding: Reference }[];
}

export interface Check {
  clause: string;
  field: string;
  value: string | null;
  test: string;
  holds: boolean | null;
  error: string | null;
}

export interface Item {
  subject: string;
  location: string | null;
  holds: boolean | null;
  verdict: string;
  on?: { wanted: string[]; actual: string[]; holds: boolean };
  conditions: Check[];
  history?: string;
}

export type Section = "subscriptions" | "gates" | "rules" | "children" | "patches" | "status" | "events";

export interface Explanation extends Record<Section, Item[]> {
  outcome: { state: string; reason: string; notices: string[] };
  changes: string[];
}

export interface Inquiry {
  explanation: Explanation;
  assumesFailure: boolean;
  observed: KubeEvent[];
  emitted: KubeEvent[];
  emittedError: string | null;
}
