// The script of the page that `unspool view` writes.
import { byId } from '../dom.ts';
import { installTheme } from '../theme.ts';
import { Viewer } from './viewer.ts';

new Viewer(document.body, JSON.parse(byId('diagram').textContent), installTheme());
