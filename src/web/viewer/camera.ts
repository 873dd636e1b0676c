// Which part of a drawing is in sight, and the gestures that change it.
import type { Point, Rect } from '../../analysis/diagram/scene.ts';

const MAX_SCALE = 3;
const MARGIN = 28;
/** Below this, text is hard to read. */
export const READABLE_SCALE = 0.85;
/** A press that moves less than this is a tap. */
const TAP_DISTANCE = 8;
const PIXELS_PER_LINE = 16;

const clamp = (value: number, low: number, high: number): number => Math.min(Math.max(value, low), high);

export class Camera {
  /** Where the drawing's origin is in the frame. */
  x = 0;
  y = 0;
  scale = 1;
  /** The size of the drawing. */
  content = { width: 1, height: 1 };
  readonly #frame: HTMLElement;
  readonly #onChange: () => void;

  constructor(frame: HTMLElement, onChange: () => void, onTap: (target: Element) => void) {
    this.#frame = frame;
    this.#onChange = onChange;
    frame.addEventListener('wheel', (event) => this.#onWheel(event), { passive: false });
    this.#followPointers(onTap);
    this.#followSize();
  }

  /** The part of the drawing that is in sight. */
  get sight(): Rect {
    const { x, y, scale } = this;
    return {
      x: -x / scale,
      y: -y / scale,
      width: this.#frame.clientWidth / scale,
      height: this.#frame.clientHeight / scale,
    };
  }

  /** The point of the drawing that lies in the middle of the frame. */
  get middle(): Point {
    const { x, y, width, height } = this.sight;
    return [x + width / 2, y + height / 2];
  }

  set middle([x, y]: Point) {
    const now = this.middle;
    this.pan((now[0] - x) * this.scale, (now[1] - y) * this.scale);
  }

  /** Where in the frame the middle of a part lies, if it is in sight. */
  placeOf(part: Rect): Point | undefined {
    const x = this.x + (part.x + part.width / 2) * this.scale;
    const y = this.y + (part.y + part.height / 2) * this.scale;
    return x > 0 && x < this.#frame.clientWidth && y > 0 && y < this.#frame.clientHeight ? [x, y] : undefined;
  }

  /** Some of the drawing always stays in sight. */
  pan(dx: number, dy: number): void {
    const { clientWidth, clientHeight } = this.#frame;
    this.x = clamp(this.x + dx, 2 * MARGIN - this.content.width * this.scale, clientWidth - 2 * MARGIN);
    this.y = clamp(this.y + dy, 2 * MARGIN - this.content.height * this.scale, clientHeight - 2 * MARGIN);
    this.#onChange();
  }

  /** About a point of the frame, or else about its middle. */
  zoom(factor: number, about?: Point): void {
    const [x, y] = about ?? [this.#frame.clientWidth / 2, this.#frame.clientHeight / 2];
    const least = Math.min(this.#scaleToFit(this.content), READABLE_SCALE / 2);
    const growth = clamp(this.scale * factor, least, MAX_SCALE) / this.scale;
    this.scale *= growth;
    this.pan((x - this.x) * (1 - growth), (y - this.y) * (1 - growth));
    if (!about) this.#settle();
  }

  fit(): void {
    this.scale = this.#scaleToFit(this.content);
    this.#settle();
  }

  /** The top of the drawing, around `first`, and as much more as can be read. */
  start(first: Rect): void {
    const whole = this.#scaleToFit(this.content);
    const across = this.#scaleToFit({ ...this.content, height: 1 });
    this.scale = [whole, across].find((scale) => scale >= READABLE_SCALE) ?? READABLE_SCALE;
    this.centre(first);
  }

  /** Something too tall to fit is shown from its top. */
  centre({ x, y, width, height }: Rect): void {
    const { clientWidth, clientHeight } = this.#frame;
    this.x = clientWidth / 2 - (x + width / 2) * this.scale;
    this.y = Math.max((clientHeight - height * this.scale) / 2, MARGIN) - y * this.scale;
    this.#settle();
  }

  /** Moves as little as brings a part into sight. Where it is too large, its top left corner counts. */
  reveal(part: Rect): void {
    const { sight, scale } = this;
    const margin = MARGIN / scale;
    const shift = (start: number, size: number, from: number, room: number) =>
      Math.max(from + margin - start, Math.min(0, from + room - margin - start - size)) * scale;
    this.pan(shift(part.x, part.width, sight.x, sight.width), shift(part.y, part.height, sight.y, sight.height));
  }

  /** Leaves no side empty that the drawing could fill. What fits lies in the middle. */
  #settle(): void {
    const settled = (at: number, size: number, room: number) =>
      size + 2 * MARGIN <= room ? (room - size) / 2 : clamp(at, room - MARGIN - size, MARGIN);
    this.x = settled(this.x, this.content.width * this.scale, this.#frame.clientWidth);
    this.y = settled(this.y, this.content.height * this.scale, this.#frame.clientHeight);
    this.#onChange();
  }

  #scaleToFit({ width, height }: Camera['content']): number {
    const room = (size: number) => Math.max(size - 2 * MARGIN, MARGIN);
    return Math.min(1, room(this.#frame.clientWidth) / width, room(this.#frame.clientHeight) / height);
  }

  #pointOf({ clientX, clientY }: MouseEvent): Point {
    const { left, top } = this.#frame.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  /** Graphs are tall, so the wheel scrolls. A pinch on a touchpad arrives as the wheel with Ctrl. */
  #onWheel(event: WheelEvent): void {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : PIXELS_PER_LINE;
    const dx = event.deltaX * unit;
    const dy = event.deltaY * unit;
    if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(-clamp(dy, -25, 25) / 100), this.#pointOf(event));
    else this.pan(-dx, -dy);
  }

  /** As a window narrows or a phone is turned, the middle stays the middle. A panel that opens moves nothing. */
  #followSize(): void {
    let before = { frame: 0, window: 0 };
    new ResizeObserver(() => {
      const now = { frame: this.#frame.clientWidth, window: document.documentElement.clientWidth };
      if (before.frame > 0 && now.frame > 0 && now.window !== before.window)
        this.pan((now.frame - before.frame) / 2, 0);
      before = now;
      this.#onChange();
    }).observe(this.#frame);
  }

  #followPointers(onTap: (target: Element) => void): void {
    const frame = this.#frame;
    const pointers = new Map<number, Point>();
    let pressed: Element | undefined;
    let travelled = 0;
    frame.onpointerdown = (event) => {
      if (event.button !== 0 || !(event.target instanceof Element)) return;
      frame.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, this.#pointOf(event));
      pressed = pointers.size === 1 ? event.target : undefined;
      travelled = 0;
    };
    frame.onpointermove = (event) => {
      const before = pointers.get(event.pointerId);
      if (!before) return;
      const now = this.#pointOf(event);
      const dx = now[0] - before[0];
      const dy = now[1] - before[1];
      const other = [...pointers.values()].find((point) => point !== before);
      pointers.set(event.pointerId, now);
      travelled += Math.hypot(dx, dy);
      if (other) {
        const reach = ([x, y]: Point) => Math.max(1, Math.hypot(x - other[0], y - other[1]));
        this.zoom(reach(now) / reach(before), [(before[0] + other[0]) / 2, (before[1] + other[1]) / 2]);
      }
      this.pan(dx / pointers.size, dy / pointers.size);
    };
    frame.onpointercancel = frame.onpointerup = (event) => pointers.delete(event.pointerId);
    // A finger's click comes after it is lifted, and would land on whatever a tap had put there by then.
    frame.onclick = () => {
      if (pressed && travelled < TAP_DISTANCE) onTap(pressed);
    };
  }
}
