"""Trains a multi-layer perceptron in scikit-learn, and exports it as a pipelined circuit."""

from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from perceptron_sim import convert, export, predict

X, y = load_iris(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
network = MLPClassifier((6,), solver="lbfgs", alpha=1, max_iter=1000, random_state=0)
estimator = make_pipeline(StandardScaler(), network).fit(X_train, y_train)

circuit = convert(estimator, X_train, y_train, output="iris.json")
for layer in circuit.layers[1:]:
    print(f"{layer.name}: {layer.weights} weights of {layer.weight_bits} bits")

outputs = predict(circuit, X_test).outputs
print(f"agreement on the test rows: {(outputs == estimator.predict(X_test)).mean():.1%}")
print(f"accuracy on the test rows:  {(outputs == y_test).mean():.1%}")

# The ports take centimetres, with four fraction bits.
print(
    "Verilog:", export(circuit, name="iris", output="rtl", input_format="UQ4.4", pipeline=2).verilog
)
