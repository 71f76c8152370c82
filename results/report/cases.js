/* How every section names, marks and measures a case. */

const FAILED = ['wrong', 'crashed', 'timeout', 'error'];
const REGRESSED = ['broken', 'less-accurate', 'slower', 'missing'];
const VERDICTS = [...REGRESSED, 'unclear', 'faster', 'added', 'same'];

function toneOf(word) {
    if (FAILED.includes(word) || REGRESSED.includes(word))
        return 'bad';
    return word === 'unverified' ? 'warn' : word === 'faster' ? 'good' : '';
}

const wordFor = word => word === 'unverified' ? 'UNVERIFIED' : word;
const badge = (word, before) => el('span', {class: `badge ${toneOf(word)}`}, before, wordFor(word));

const METRICS = {
    flops: {
        name: 'Arithmetic rate',
        unit: 'FLOP/s',
        at: (row, time) => row.flops / time,
        peak: row => row.peak_flops
    },
    bytes: {
        name: 'Bandwidth',
        unit: 'B/s',
        at: (row, time) => row.bytes / time,
        peak: row => row.device.peak_bytes_per_s
    },
    time: {name: 'Time per call', unit: 's', at: (row, time) => time, peak: () => NaN},
};

const measured = (row, metric) => metric.at(row, row.median_s) || NaN;
const rateOf = row => row.arithmetic ? METRICS.flops : METRICS.bytes;
const formatRate = row => formatUnit(measured(row, rateOf(row)), rateOf(row).unit);

/** The 95% interval of a metric. */
function intervalOf(row, metric) {
    const [low, high] =
        [row.ci_low_s, row.ci_high_s].map(time => metric.at(row, time)).sort((a, b) => a - b);
    return {low, high};
}

/** The cases that charts draw. */
const plotted = cases => cases.filter(row => row.source.shown && row.median_s > 0);

const caseName = row => `${row.plugin} ${row.variant} ${row.work}`;
const caseAddress = row => `#case-${row.index}`;
const caseLink = (row, text) => el('a', {href: caseAddress(row)}, text);
const deviceName = device => device.name.replace(/^NVIDIA /, '');
const hostName = (host, run) => host || `run ${run}`;
const machineOf = row => hostName(row.run.host, row.run.number);
const placeOf = row => `${machineOf(row)} ${row.device.label}`;

/** Returns a function that names a case's source and device, as far as these cases need it. */
function originNamer(cases) {
    const sources = [...groupBy(cases, row => row.source).values()];
    const repeated = rows => distinct(rows, row => row.device).length > 1 &&
        distinct(rows, caseName).length < rows.length;
    const devices = sources.some(repeated),
          hosts = sources.some(rows => distinct(rows, machineOf).length > 1);
    const device = row => hosts ? placeOf(row) : row.device.label;
    return row => joinedNames(sources.length > 1 && row.source.label, devices && device(row));
}

const joinedNames = (...names) => names.flat().filter(Boolean).join(' · ');

function allParameters(row) {
    const fields = {...row.workload, ...row.tuning};
    return formatPairs(fields, Object.keys(fields));
}

function timeLine(row) {
    const interval = formatInterval(formatSeconds, row.ci_low_s, row.ci_high_s);
    return joinedNames(formatSeconds(row.median_s), interval);
}

function rateLine(row) {
    return joinedNames(formatRate(row), row.share > 0 && `${formatShare(row.share)} of peak`);
}

function describeCase(row) {
    return [
        caseName(row),
        joinedNames(row.origin || row.source.label, deviceName(row.device)),
        timeLine(row),
        joinedNames(
            rateLine(row), row.rel_l2_error >= 0 && `error ${formatError(row.rel_l2_error)}`),
        row.state !== 'ok' && badge(row.state),
        row.cautions,
    ];
}

/** The columns that say which case an item is; `of` gives the item's case. */
function identityColumns(of = row => row) {
    return [
        textColumn('Plugin', item => of(item).plugin),
        textColumn('Backend', item => of(item).variant),
        {
            ...textColumn('Case', item => of(item).work, 'prose'),
            cell: item => caseLink(of(item), of(item).work)
        },
        textColumn('Run', item => of(item).origin),
    ];
}

const stateColumn = {
    title: 'Status',
    key: row => row.state,
    cell: row => badge(row.state)
};

/** A tile for each word, with how often it occurs. */
function countTiles(words, order, tone = toneOf) {
    const groups = groupBy(words, word => word);
    return ordered([...groups.keys()], word => order.indexOf(word))
        .map(word => tile(formatCount(groups.get(word).length), wordFor(word), tone(word)));
}

function tile(figure, text, tone = '') {
    return el('div', {class: `tile ${tone}`}, el('b', {}, figure), text);
}
