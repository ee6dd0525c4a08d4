// Moves a slider by pointer. The browser's own jumps under any finger, even one that is scrolling.

import { clamp } from "./viewport.js";

// A finger must go this far sideways before it counts as sliding.
const SLIDE_FROM = 8;
const THUMB_WIDTH = 16;

export function followSlider(input) {
  const track = input.parentElement;
  let press = null;

  const set = (value) => {
    input.value = value;
    input.dispatchEvent(new Event("input"));
  };
  const slideTo = ({ clientX }) => {
    const { left, width } = input.getBoundingClientRect();
    const share = clamp((clientX - left - THUMB_WIDTH / 2) / (width - THUMB_WIDTH), 0, 1);
    press.slides = true;
    set(Number(input.min) + share * (input.max - input.min));
  };
  const end = () => {
    press = null;
    delete input.dataset.held;
  };

  track.onpointerdown = (event) => {
    if (event.button !== 0) return;
    track.setPointerCapture(event.pointerId);
    press = { x: event.clientX, y: event.clientY, value: input.value, slides: false };
    input.dataset.held = "";
    if (event.pointerType === "mouse") slideTo(event);
  };
  track.onpointermove = (event) => {
    if (!press) return;
    const [across, down] = [event.clientX - press.x, event.clientY - press.y].map(Math.abs);
    if (press.slides || across > Math.max(SLIDE_FROM, down)) slideTo(event);
  };
  track.onpointerup = (event) => {
    if (!press) return;
    const isMeant = press.slides || Math.abs(event.clientY - press.y) < SLIDE_FROM;
    if (isMeant) slideTo(event);
    end();
    if (isMeant) input.dispatchEvent(new Event("change"));
  };
  track.onpointercancel = () => {
    if (press?.slides) set(press.value);
    end();
  };
}
