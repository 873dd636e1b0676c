// The colours of a drawing, as plain CSS: many programs that read SVG know no custom properties.
import type { Family } from './diagram.ts';
import { FONT } from './face.ts';

export type Theme = 'light' | 'dark';

const INKS = {
  light: { paper: '#f8f8f6', ink: '#1c2127', faint: '#59626d', wire: '#949ca6', ground: '#f3f1f9', alarm: '#c92a2a' },
  dark: { paper: '#14171c', ink: '#e8ebef', faint: '#a3adb9', wire: '#66707d', ground: '#1b1b27', alarm: '#ff7b72' },
};

/** A fill and an outline. */
const TINTS: Record<Family | 'blocked', Record<Theme, readonly [string, string]>> = {
  port: { light: ['#ffffff', '#3d4550'], dark: ['#14171c', '#b6bfca'] },
  layer: { light: ['#dfebfd', '#6f9be0'], dark: ['#182c4a', '#4a7fcf'] },
  recurrent: { light: ['#fbe1f0', '#d483b2'], dark: ['#411d35', '#b9619a'] },
  control: { light: ['#e9e2fb', '#9b85dc'], dark: ['#2c2450', '#8872d6'] },
  activation: { light: ['#fdeed5', '#dba552'], dark: ['#3d2d12', '#b3842f'] },
  normalization: { light: ['#d9f2f1', '#5cb3af'], dark: ['#123535', '#3b9793'] },
  reduction: { light: ['#e0f3da', '#7bb869'], dark: ['#1d351a', '#5a9a49'] },
  shape: { light: ['#eeeeec', '#c2c4c6'], dark: ['#1d2127', '#414953'] },
  other: { light: ['#ffffff', '#a9b0b9'], dark: ['#282e37', '#626d7b'] },
  unread: { light: [INKS.light.paper, INKS.light.wire], dark: [INKS.dark.paper, INKS.dark.wire] },
  blocked: { light: ['#ffe3e3', INKS.light.alarm], dark: ['#4a1a1c', INKS.dark.alarm] },
};

export const SHAPES = `.drawing{font:${FONT.small}px ui-monospace,SFMono-Regular,Menlo,Consolas,monospace}
.box .title{font-size:${FONT.title}px;font-weight:600}
.box .label,.box.port text{text-anchor:middle}
.box.unread .body{stroke-dasharray:4 3}
.box.blocked .body{stroke-width:2;stroke-dasharray:none}
.reach,.heading{fill:none}
.wire .route{fill:none;stroke-width:1.2}
.wire.far .route{stroke-dasharray:2 3}
.toggle path,.alarm path{stroke-width:1.7;stroke-linecap:round}
`;

/** The rules of one theme, for what lies within `scope`. */
export function coloursOf(theme: Theme, scope = ''): string {
  const { paper, ink, faint, wire, ground, alarm } = INKS[theme];
  const rules = [
    `.paper{fill:${paper}}`,
    `.box .clearing{fill:${paper}}`,
    `.box text{fill:${ink}}`,
    `.box .subtitle{fill:${faint}}`,
    `.box .label{fill:${faint}}`,
    `.wire .route{stroke:${wire}}`,
    `.wire .arrow{fill:${wire}}`,
    `.ground rect{fill:${ground}}`,
    `.ground path{stroke:${TINTS.control[theme][1]};stroke-opacity:.4}`,
    `.ground text{fill:${faint};font-weight:600}`,
    `.toggle circle{fill:${paper};stroke:${TINTS.control[theme][1]}}`,
    `.toggle path{stroke:${ink}}`,
    `.alarm circle{fill:${alarm}}`,
    `.alarm path{stroke:${paper}}`,
    ...Object.entries(TINTS).map(
      ([name, { [theme]: tint }]) => `.box.${name} .body{fill:${tint[0]};stroke:${tint[1]}}`,
    ),
    '.box.open .body{fill:none}',
  ];
  return rules.map((rule) => `${scope} ${rule}\n`.trimStart()).join('');
}
