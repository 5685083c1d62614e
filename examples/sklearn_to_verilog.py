"""Train in scikit-learn, and leave with a circuit."""

from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import train_test_split

from perceptron_sim import export, from_sklearn, predict

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
estimator = LinearDiscriminantAnalysis().fit(X_train, y_train)

circuit = from_sklearn(estimator, X_train)

outputs = predict(circuit, X_test).outputs
print(f"scikit-learn:          {estimator.score(X_test, y_test):.1%}")
print(f"the simulated circuit: {(outputs == y_test).mean():.1%}")

circuit.save("cancer.json")
print("Verilog:", export(circuit, name="cancer", output="rtl").verilog)
