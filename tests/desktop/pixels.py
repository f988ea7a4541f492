"""pixels.py FILE X,Y...: the size of a PNG and the colours at those points, as Tk decodes it."""
import sys
import tkinter

tkinter.Tk().withdraw()
image = tkinter.PhotoImage(file=sys.argv[1])
colours = ("%02x%02x%02x" % image.get(*map(int, point.split(","))) for point in sys.argv[2:])
print(f"{image.width()}x{image.height()}", *colours)
