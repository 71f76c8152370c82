/* Each device against the others of its model. */

const MOST_DEVICES_DRAWN = 24;

const hostOf = device => hostName(device.host, device.run);
const standingName = device => `${hostOf(device)} ${device.device}`;
const standingWord = device => device.behind ? 'behind' : 'in line';

function fleetWarning({devices}) {
    const behind = devices.filter(device => device.behind);
    return behind.length > 0 &&
        warning(`Behind the others of their model: ${formatList(behind.map(standingName))}`);
}

function standingTable(devices) {
    return table(
        [
            textColumn('Host', hostOf),
            textColumn('Device', device => device.device),
            textColumn('Model', deviceName),
            textColumn('UUID', device => device.uuid, 'prose'),
            numberColumn('Time, geomean', device => device.ratio, formatRatio),
            textColumn('Cases', device => device.notes, 'prose'),
        ],
        devices);
}

function standingChart(fleet) {
    const timed = ordered(fleet.devices.filter(({ratio}) => ratio > 0), ({ratio}) => ratio, -1);
    const listed = timed.slice(0, MOST_DEVICES_DRAWN);
    const point = device => ({x: device.ratio, y: listed.indexOf(device), device});
    const series =
        seriesBy(listed, standingWord, point)
            .map(each => ({
                     ...each,
                     style: VERDICT_STYLES.get(each.label === 'behind' ? 'slower' : 'same')
                 }));
    return listed.length > 0 && chart({
               title: listed.length < timed.length
                   ? `The slowest of ${counted(timed.length, 'device')}`
                   : 'Each device',
               x: ratioAxis(valuesOf(series, 'x').concat(noChange(fleet)), 'Time over the others'),
               y: nameAxis(listed.map(standingName)),
               band: {x: noChange(fleet)},
               guides: [{corners: [[1, -1], [1, listed.length]]}],
               describe: ({device}) =>
                   [standingName(device), deviceName(device), formatRatio(device.ratio),
                    device.notes],
               wide: true,
               series,
           });
}

SECTIONS.push({
    id: 'fleet',
    title: 'Fleet',
    draw({fleet, sources, latest}) {
        const {devices, changes} = fleet, behind = devices.filter(device => device.behind);
        return devices.length > 0 && [
            el('p', {}, `Behind the others of their model: ${behind.length || 'none'} of `,
               counted(devices.length, 'device'), sources.length > 1 && ` in ${latest.label}`, '.'),
            behind.length > 0 && standingTable(behind),
            note('Each case is held against its median on the other devices. Above 1 is slower.'),
            el('div', {class: 'charts'}, standingChart(fleet)),
            changes.length > 0 &&
                folded(
                    `${counted(changes.length, 'case')} behind`,
                    changeTable(changes, ['Others', 'Own'])),
            folded('All devices', standingTable(devices)),
        ];
    },
});
