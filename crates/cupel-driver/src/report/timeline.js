// The timeline: a canvas, since tens of thousands of elements would make the page slow.
{
  const canvas = $("canvas");
  const pen = canvas.getContext("2d");
  const AXIS = 20;
  const rows = [data.phases.map(([what, start, time]) => ({ what, start, time, colour: "phase" }))];
  const isCritical = new Set(critical);
  for (const step of [...steps].sort((a, b) => a.start - b.start)) {
    const usual = isCritical.has(step) ? "critical" : step.state === "cached" ? "cached" : "ran";
    step.colour = step.state === "failed" || step.state === "timed out" ? "failed" : usual;
    // Times are rounded, so neighbours may seem to overlap a little.
    const free = rows.find((row, index) => index > 0 && row.at(-1).start + row.at(-1).time <= step.start + 0.2);
    if (free) free.push(step);
    else rows.push([step]);
  }
  const rowHeight = Math.max(3, Math.min(24, Math.floor(480 / rows.length)));
  const whole = [0, Math.max(data.duration, 1)];
  let [from, to] = whole;
  let drag = null;
  const timeAt = (x) => from + (x / canvas.clientWidth) * (to - from);

  const draw = () => {
    const height = AXIS + rows.length * rowHeight;
    canvas.style.height = `${height}px`;
    const width = canvas.clientWidth;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(canvas);
    const names = ["ran", "cached", "critical", "failed", "phase", "line", "quiet", "text"];
    const colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
    const x = (time) => ((time - from) / (to - from)) * width;
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";

    const least = ((to - from) * 90) / width;
    const tick = [1, 2, 5, 10].map((it) => it * 10 ** Math.floor(Math.log10(least))).find((it) => it >= least);
    for (let time = Math.ceil(from / tick) * tick; time < to; time += tick) {
      pen.fillStyle = colours.line;
      pen.fillRect(x(time), 0, 1, height);
      pen.fillStyle = colours.quiet;
      pen.fillText(duration(time), x(time) + 4, AXIS / 2);
    }
    rows.forEach((row, index) => {
      const top = AXIS + index * rowHeight;
      let painted = -1;
      for (const bar of row) {
        const [left, right] = [Math.max(x(bar.start), 0), Math.min(x(bar.start + bar.time), width)];
        const isRoutine = bar.colour === "ran" || bar.colour === "cached";
        if (right < left || (isRoutine && right < painted)) continue;
        painted = Math.max(right, left + 1);
        pen.fillStyle = colours[bar.colour];
        pen.fillRect(left, top, Math.max(right - left - 0.5, 1), rowHeight - 2);
        const letters = Math.floor((right - left - 8) / 6);
        if (letters > 5 && rowHeight > 14) {
          pen.fillStyle = bar.colour === "phase" ? colours.text : "#0b0c0e";
          const text = bar.what.length > letters ? `…${bar.what.slice(1 - letters)}` : bar.what;
          pen.fillText(text, left + 4, top + rowHeight / 2 - 1, right - left - 8);
        }
      }
    });
    if (drag) {
      pen.globalAlpha = 0.2;
      pen.fillStyle = colours.text;
      pen.fillRect(drag[0], 0, drag[1] - drag[0], height);
    }
  };

  canvas.onpointerdown = (event) => {
    drag = [event.offsetX, event.offsetX];
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (drag) {
      drag[1] = event.offsetX;
      return draw();
    }
    const row = rows[Math.floor((event.offsetY - AXIS) / rowHeight)];
    const bar = row?.find((it) => it.start <= timeAt(event.offsetX + 1) && timeAt(event.offsetX) <= it.start + it.time);
    if (bar) $("#pointed").textContent = [bar.what, bar.owner, duration(bar.time), bar.state, bar.reason].filter(Boolean).join(" · ");
  };
  canvas.onpointerup = () => {
    if (drag && Math.abs(drag[1] - drag[0]) > 4 && to - from > 1) [from, to] = drag.map(timeAt).sort((a, b) => a - b);
    drag = null;
    draw();
  };
  canvas.ondblclick = () => {
    [from, to] = whole;
    draw();
  };
  for (const [colour, name] of [["ran", "ran"], ["cached", "from the cache"], ["critical", "critical path"], ["failed", "failed"]]) {
    const key = make("span", name);
    key.style.setProperty("--key", `var(--${colour})`);
    $("#legend").append(key);
  }
  addEventListener("resize", draw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
  draw();
}
