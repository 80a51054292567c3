// The target graph, one neighbourhood at a time: a drawing of thousands of nodes would show nothing.
{
  const SHOWN = 12;
  const targets = data.targets.map(([label, kind]) => ({ label, kind, users: [], time: 0 }));
  const byLabel = new Map(targets.map((target) => [target.label, target]));
  data.targets.forEach(([, , used], index) => {
    targets[index].used = used.map((place) => targets[place]);
    targets[index].used.forEach((other) => other.users.push(targets[index]));
  });
  for (const step of steps) if (byLabel.has(step.owner)) byLabel.get(step.owner).time += step.time;

  const button = (target, isDetailed) => {
    const detail = [target.kind, target.time && duration(target.time)].filter(Boolean).join(" · ");
    const element = make("button", [target.label, isDetailed ? make("small", detail) : ""]);
    element.onclick = () => choose(target);
    return element;
  };
  const connect = () => {
    const svg = $("#neighbours svg");
    const origin = svg.getBoundingClientRect();
    const point = (element, side) => {
      const box = element.getBoundingClientRect();
      return [box[side] - origin.left, box.top + box.height / 2 - origin.top];
    };
    const centre = $("#chosen button");
    const pairs = [...document.querySelectorAll("#users > button")].map((it) => [it, centre])
      .concat([...document.querySelectorAll("#used > button")].map((it) => [centre, it]));
    svg.replaceChildren(...pairs.map(([left, right]) => {
      const [[x1, y1], [x2, y2]] = [point(left, "right"), point(right, "left")];
      const curve = document.createElementNS(svg.namespaceURI, "path");
      curve.setAttribute("d", `M${x1} ${y1}C${(x1 + x2) / 2} ${y1} ${(x1 + x2) / 2} ${y2} ${x2} ${y2}`);
      return curve;
    }));
  };
  const column = (id, heading, members, limit) => {
    const more = make("button", `${number(members.length - limit)} more`, "quiet");
    more.onclick = () => { column(id, heading, members, limit + 100); connect(); };
    const shown = [...members].sort((a, b) => b.time - a.time).slice(0, limit).map((it) => button(it, true));
    $(id).replaceChildren(make("div", `${heading} ${number(members.length)}`, "quiet"), ...shown, members.length > limit ? more : "");
  };
  const choose = (target) => {
    $("#chosen").replaceChildren(button(target, true));
    column("#users", "Needed by", target.users, SHOWN);
    column("#used", "Depends on", target.used, SHOWN);
    connect();
  };
  $("#graph input").oninput = ({ target: { value } }) => {
    const found = value ? targets.filter((it) => it.label.toLowerCase().includes(value.toLowerCase())) : [];
    found.sort((a, b) => a.label.length - b.label.length);
    const rest = found.length > SHOWN ? `and ${number(found.length - SHOWN)} more` : value && !found.length ? "No target has that in its label." : "";
    $("#found").replaceChildren(...found.slice(0, SHOWN).map((it) => button(it, false)), make("span", rest, "quiet"));
    if (found.length) choose(found[0]);
  };
  addEventListener("resize", connect);
  $("#graph").hidden = targets.length === 0;
  if (targets.length) choose(targets.reduce((a, b) => (b.time > a.time ? b : a)));
}
