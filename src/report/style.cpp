#include "report/sections.h"

namespace shardseg::report {

const char* const kStyleSheet = R"(
:root { color-scheme: light dark; --page: #f4f6f9; --card: #fff; --ink: #1d2433; --soft: #5b6678; --line: #e1e5ec; }
@media (prefers-color-scheme: dark) {
  :root { --page: #11151c; --card: #1a202b; --ink: #e6eaf2; --soft: #9aa5b8; --line: #2b3342; }
}
* { box-sizing: border-box; }
body { margin: 0 auto; max-width: 1240px; padding: 24px clamp(12px, 3vw, 32px); background: var(--page);
  color: var(--ink); font: 15px/1.45 system-ui, -apple-system, "Segoe UI", Roboto, Arial, sans-serif;
  overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 26px; }
h2 { margin: 26px 0 10px; font-size: 18px; }
h3, summary { margin: 0 0 8px; font-size: 15px; font-weight: 600; }
summary { cursor: pointer; margin: 0; }
header p, footer, .note, figcaption, dt, dd small, th { color: var(--soft); }
header p { margin: 4px 0 0; }
footer { margin-top: 24px; font-size: 13px; }
.status { padding: 3px 10px; border-radius: 12px; background: #2c5cb8; color: #fff; font-size: 13px;
  font-weight: 500; vertical-align: middle; white-space: nowrap; }
.status.finished { background: #007a59; }
.status.stopped { background: #946500; }
.status.failed { background: #c22f3d; }
.tiles, .grid, .stack { display: grid; gap: 12px; }
.tiles { grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); margin: 18px 0 0; }
.grid { grid-template-columns: repeat(auto-fill, minmax(min(320px, 100%), 1fr)); }
.card { min-width: 0; padding: 14px 16px; border: 1px solid var(--line); border-radius: 10px;
  background: var(--card); break-inside: avoid; }
dt, dd small { display: block; font-size: 13px; font-weight: 400; }
dd { margin: 0; font-size: 24px; font-weight: 600; }
svg, img { display: block; width: 100%; }
.note, .legend { margin: 8px 0 0; font-size: 13px; }
.legend .key { display: inline-block; margin-right: 10px; }
.key i { display: inline-block; width: 10px; height: 10px; margin-right: 6px; border-radius: 3px; }
.bar { display: flex; height: 22px; margin: 14px 0 10px; border-radius: 6px; overflow: hidden; }
.scroll, pre { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: 6px 0 6px 14px; border-bottom: 1px solid var(--line); text-align: right; white-space: nowrap; }
th { font-weight: 500; }
th:first-child, td:first-child { min-width: 9em; padding-left: 0; text-align: left; white-space: normal; }
tr:last-child td { border: 0; }
.slices { display: grid; grid-template-columns: repeat(4, 1fr); gap: 8px; }
@media (max-width: 640px) { .slices { grid-template-columns: 1fr 1fr; } }
figure { margin: 0; font-size: 13px; text-align: center; }
img { max-height: 320px; border-radius: 6px; background: #000; object-fit: contain; }
.objects { display: grid; gap: 16px; }
.objects img { max-height: 1024px; }
pre { margin: 10px 0 0; font-size: 13px; }
)";

}  // namespace shardseg::report
