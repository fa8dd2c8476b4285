// A colour and a shape for each topic. Twelve colours and five shapes tell sixty topics apart.

import { el } from "./dom.js";

const COLOURS = [
  ["#3465d9", "#6f9bff"],
  ["#ef7f0e", "#ffa040"],
  ["#1c9a50", "#4fd388"],
  ["#d92b3a", "#ff6670"],
  ["#8a4fd6", "#b98cff"],
  ["#10aec9", "#4fdcf0"],
  ["#cfa900", "#f0dc4a"],
  ["#ec6cbd", "#ff9fdc"],
  ["#85502a", "#b57d50"],
  ["#8bbd1c", "#c2f08a"],
  ["#0b6068", "#1d9694"],
  ["#94145f", "#d43c9e"],
].map(([light, dark]) => `light-dark(${light}, ${dark})`);
const SHAPES = ["circle", "square", "triangle", "diamond", "cross"];

/** The points by the name in their `field`: the largest group first, and those without a name last. */
export function groupsOf(points, field) {
  const groups = [...Map.groupBy(points, (point) => point[field])];
  groups.sort(([name, own], [other, theirs]) => (name === null) - (other === null) || theirs.length - own.length);
  return groups.map(([name, own], rank) => ({
    name,
    points: own,
    colour: name === null ? "var(--grey)" : COLOURS[rank % COLOURS.length],
    shape: name === null ? "circle.unnamed" : SHAPES[Math.floor(rank / COLOURS.length) % SHAPES.length],
  }));
}

export const swatch = ({ colour, shape }) => el(`i.swatch.${shape}`, { style: `color: ${colour}` });
