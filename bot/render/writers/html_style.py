"""How blocks look, in the dashboard and in report.html alike."""

STYLE = """
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --card: #fff; --tint: #f1f3f6; --line: #dde1e7;
  --text: #1b2230; --muted: #5a6475; --accent: #2757d6;
  --bad: #b8232f; --warn: #8a5a00; --good: #17703a;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0e1117; --card: #161b24; --tint: #1f2632; --line: #2d3644;
    --text: #e4e8ef; --muted: #9aa5b5; --accent: #82aaff;
    --bad: #ff8a8f; --warn: #e9b949; --good: #62cf8a;
  }
}
* { box-sizing: border-box; }
body {
  margin: 0; background: var(--page); color: var(--text);
  font: 14px/1.5 Inter, system-ui, -apple-system, "Segoe UI", sans-serif;
}
main { max-width: 1200px; margin: 0 auto; padding: 24px 20px 48px; }
h1 { font-size: 22px; line-height: 1.3; margin: 0 0 16px; letter-spacing: -.01em; }
h2 { font-size: 15px; margin: 0; }
h1, h2, p, li, summary { overflow-wrap: anywhere; }
h1, h2, strong { font-weight: 600; }
a { color: var(--accent); text-underline-offset: 2px; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; border-radius: 3px; }
code, pre { font-family: ui-monospace, SFMono-Regular, Menlo, Consolas, monospace; }
code { font-size: .89em; overflow-wrap: anywhere; }
pre {
  margin: 8px 0; padding: 10px 12px; border-radius: 6px; background: var(--tint);
  font-size: 12px; white-space: pre-wrap; overflow-wrap: anywhere;
}
summary { cursor: pointer; }
.muted { color: var(--muted); }
.card { background: var(--card); border: 1px solid var(--line); border-radius: 10px; }
.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: 8px 16px; text-align: left; vertical-align: baseline; }
thead th { color: var(--muted); font-size: 12px; font-weight: 600; white-space: nowrap; }
tbody tr { border-top: 1px solid var(--line); }
.number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap; }
.prose { padding: 6px 20px 10px; }
.prose h2 { margin: 20px 0 8px; }
.prose code { padding: 1px 5px; border-radius: 4px; background: var(--tint); }
.prose .scroll { margin: 10px 0 16px; border: 1px solid var(--line); border-radius: 8px; }
.prose th, .prose td { padding: 6px 12px; }
.prose td code { display: inline-block; width: max-content; max-width: 60ch; vertical-align: top; }
.prose details { padding: 10px 0; border-top: 1px solid var(--line); }
@media (max-width: 720px) {
  main { padding: 16px 12px 32px; }
  h1 { font-size: 18px; }
  .prose { padding: 2px 12px 6px; }
  .prose table, .prose tbody { display: block; }
  .prose thead, .prose td:empty { display: none; }
  .prose tr { display: flex; flex-wrap: wrap; gap: 2px 12px; padding: 8px 10px; }
  .prose tr:first-child { border: 0; }
  .prose td { padding: 0; }
  .prose td::before { content: attr(data-label) " "; color: var(--muted); font-size: 12px; }
  .prose td code { display: inline; vertical-align: baseline; }
}
"""
