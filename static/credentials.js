// Text that must not rest in the browser's storage. This errs on the side of refusing, and has to
// cover what portal/documents/screening.py refuses.
const NAME = /[\w.-]{0,60}(?:password|passwd|passphrase|token|credential|api[-_]?key|private[-_]?key|client[-_]?secret|client[-_]?key(?:-data)?|access[-_]?key)/.source;
// Not a template, a reference, a nested block or a switch.
const LITERAL = /[ \t]*(?:[|>][-+]?\s{1,80})?\\?["']?(?!ref\+|secretref\+|true|false|null)[^\s"'\\{[$<|>#,]/.source;

const PATTERNS = [
  /PRIVATE KEY(?: BLOCK)?-----/,
  /LS0tLS1CRUdJTiB\w{0,12}?(?:UklWQVRF|UFJJVkFU|SSVZBVEU)/,
  /\b(?:A[KS]IA[A-Z0-9]{8}|AIza[\w-]{8}|hv[sbr]\.[\w-]{8}|eyJ[\w-]{10})/,
  /\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|spt_|whsec_|[rs]k_live_)[\w-]{4}/,
  /hooks\.slack\.com\/services\//,
  /:\/\/[\w.%-]{0,100}:[^\s/@{}$<"']{1,200}@/,
  /secret_?access_?key\W{1,6}[A-Za-z0-9+/]{20}/i,
  /\bkind["']?:[ \t]*["']?(?:Secret|Config)\b/,
  /\bstringData["']?:/,
  new RegExp(`(?:^[ \\t-]{0,80}(?:export )?|[{,] ?)["']?${NAME}["']?[ \\t]*[:=]${LITERAL}`, "im"),
  new RegExp(`name: ["']?${NAME}["']?\\s{1,80}value:${LITERAL}`, "i"),
];

export const seemsToHoldCredential = (text) => PATTERNS.some((pattern) => pattern.test(text));
