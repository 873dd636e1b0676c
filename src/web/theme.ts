import { markup } from '../analysis/diagram/markup.ts';
import { coloursOf, SHAPES } from '../analysis/diagram/style.ts';
import { button, svgElement } from './dom.ts';

const STORED = 'unspool-theme';

/** A browser may deny a page its storage, and then nothing is remembered. */
function storage(): Storage | undefined {
  try {
    return localStorage;
  } catch {
    return undefined;
  }
}

/** Styles the drawings and follows the system's light or dark. Gives a button that chooses the other, for good. */
export function installTheme(): HTMLElement {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(SHAPES + coloursOf('light', '[data-theme=light]') + coloursOf('dark', '[data-theme=dark]'));
  document.adoptedStyleSheets = [sheet];

  const { dataset } = document.documentElement;
  const system = matchMedia('(prefers-color-scheme: dark)');
  const usual = () => (system.matches ? 'dark' : 'light');
  const follow = () => {
    dataset.theme = storage()?.getItem(STORED) ?? usual();
  };
  const change = () => {
    dataset.theme = dataset.theme === 'dark' ? 'light' : 'dark';
    if (dataset.theme === usual()) storage()?.removeItem(STORED);
    else storage()?.setItem(STORED, dataset.theme);
  };
  system.onchange = follow;
  follow();

  const icon = markup(
    'svg',
    { viewBox: '-8 -8 16 16', width: 16, height: 16 },
    markup('circle', { r: 6.5, fill: 'none', stroke: 'currentColor', 'stroke-width': 1.5 }),
    markup('path', { d: 'M0 -6.5a6.5 6.5 0 0 1 0 13z', fill: 'currentColor' }),
  );
  const label = 'Switch between light and dark';
  return button(svgElement(icon), change, {
    className: 'icon',
    title: label,
    ariaLabel: label,
  });
}
