// A diagram as a file that needs no other.
import { encodeText } from '../../base/bytes.ts';
import { type Diagram, itemsIn } from './diagram.ts';
import { drawBox, drawGround, drawWire } from './draw.ts';
import { escapeText, markup, serialize } from './markup.ts';
import { layOut } from './scene.ts';
import { coloursOf, SHAPES } from './style.ts';

const MARGIN = 24;

/** The diagram's last graph, with every region open. It follows the reader's choice of light or dark. */
export function toSvg({ title, graphs }: Diagram): string {
  const graph = graphs[graphs.length - 1];
  const { boxes, wires, ...size } = layOut(graph, new Set(itemsIn(graph).map(({ id }) => id)));
  const width = Math.ceil(size.width) + 2 * MARGIN;
  const height = size.height + 2 * MARGIN;
  const parts = [
    markup('title', {}, title),
    markup('style', {}, `${SHAPES}${coloursOf('light')}@media (prefers-color-scheme:dark){\n${coloursOf('dark')}}`),
    markup('rect', { class: 'paper', x: -MARGIN, y: -MARGIN, width, height }),
    ...boxes.filter(({ areas }) => areas.length > 0).map(drawGround),
    ...wires.map(drawWire),
    ...boxes.map(drawBox),
  ];
  const frame = `width="${width}" height="${height}" viewBox="${-MARGIN} ${-MARGIN} ${width} ${height}"`;
  return `<svg xmlns="http://www.w3.org/2000/svg" class="drawing" ${frame}>\n${parts.map(serialize).join('\n')}\n</svg>\n`;
}

async function policySource(text: string): Promise<string> {
  const digest = new Uint8Array(await crypto.subtle.digest('SHA-256', encodeText(text)));
  return `'sha256-${btoa(String.fromCharCode(...digest))}'`;
}

/** A page that holds the viewer and the diagram. Its policy lets that one script run, and nothing be fetched. */
export async function pageWith(
  diagram: Diagram,
  { script, style }: { script: string; style: string },
): Promise<string> {
  const policy = `default-src 'none'; script-src ${await policySource(script)}; style-src ${await policySource(style)}; img-src data:; base-uri 'none'; form-action 'none'`;
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${escapeText(diagram.title)}</title>
<link rel="icon" href="data:,">
<style>${style}</style>
<body>
<noscript>This picture needs JavaScript.</noscript>
<script type="application/json" id="diagram">${JSON.stringify(diagram).replaceAll('<', '\\u003c')}</script>
<script>${script}</script>
</html>
`;
}
