function computeGcd(a, b) {
  while (b) [a, b] = [b, a % b];
  return a < 0n ? -a : a;
}

/** An exact fraction in lowest terms, with a positive denominator. */
class Rational {
  constructor(numerator, denominator = 1n) {
    const divisor = computeGcd(numerator, denominator) * (denominator < 0n ? -1n : 1n);
    this.numerator = numerator / divisor;
    this.denominator = denominator / divisor;
  }

  /** Parse a decimal such as "-0.5" or "1e-3", or a quotient such as "1/3", or return null. */
  static fromText(text) {
    const [dividend, divisor = "1", extra] = text.replaceAll("−", "-").split("/");
    const [left, right] = [dividend, divisor].map((part) => {
      const match = /^([-+]?)(?=\.?\d)(\d*)\.?(\d*)(?:e([-+]?\d{1,3}))?$/i.exec(part.trim());
      if (!match) return null;
      const [, sign, whole, fraction, exponentText = 0] = match;
      const digits = BigInt(sign + whole + fraction);
      const exponent = BigInt(Number(exponentText) - fraction.length);
      return exponent < 0n
        ? new Rational(digits, 10n ** -exponent)
        : new Rational(digits * 10n ** exponent);
    });
    return left && right?.numerator && extra === undefined ? left.divide(right) : null;
  }

  add({ numerator, denominator }) {
    const sum = this.numerator * denominator + numerator * this.denominator;
    return new Rational(sum, this.denominator * denominator);
  }

  multiply({ numerator, denominator }) {
    return new Rational(this.numerator * numerator, this.denominator * denominator);
  }

  divide({ numerator, denominator }) {
    return new Rational(this.numerator * denominator, this.denominator * numerator);
  }

  scale(factor) {
    return new Rational(this.numerator * BigInt(factor), this.denominator);
  }

  /** Return the nearest multiple of `unit`. A tie rounds away from zero. */
  roundTo(unit) {
    const { numerator, denominator } = this.divide(unit);
    const half = numerator < 0n ? -denominator : denominator;
    return unit.scale((2n * numerator + half) / (2n * denominator));
  }

  equals(other) {
    return this.numerator === other.numerator && this.denominator === other.denominator;
  }

  toNumber() {
    return Number(this.numerator) / Number(this.denominator);
  }

  /** Format the exact value: as a decimal if that terminates, and otherwise as a quotient. */
  toString() {
    const { numerator, denominator } = this;
    const maxDecimals = denominator.toString(2).length;
    const power = 10n ** BigInt(maxDecimals);
    if (power % denominator) return `${numerator}/${denominator}`;
    const magnitude = ((numerator < 0n ? -numerator : numerator) * power) / denominator;
    const digits = String(magnitude).padStart(maxDecimals + 1, "0");
    const decimal = `${digits.slice(0, -maxDecimals)}.${digits.slice(-maxDecimals)}`;
    return (numerator < 0n ? "-" : "") + decimal.replace(/\.?0*$/, "");
  }
}
